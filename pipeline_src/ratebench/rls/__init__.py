"""Kernel regularized least squares on chunked kernel matrices."""
