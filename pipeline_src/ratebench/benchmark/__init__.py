"""Benchmarks that run ratebench and its peers side by side."""
