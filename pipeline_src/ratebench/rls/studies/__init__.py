"""The `rls` and `scaling` studies."""
