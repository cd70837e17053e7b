"""Choosing the keys that a config leaves open, for what the study compares."""
