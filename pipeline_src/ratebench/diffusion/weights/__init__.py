"""Combination matrices: the rules that give them, and what can be said of one."""
