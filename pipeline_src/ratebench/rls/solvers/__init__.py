"""Solvers of the kernel system, one to a module."""
