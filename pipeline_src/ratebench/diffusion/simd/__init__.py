"""Explicit vector arithmetic for numba, shared by the simulator and the theory."""
