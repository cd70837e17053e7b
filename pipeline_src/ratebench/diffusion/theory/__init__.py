"""Predictions of the learning curve. Nothing here simulates."""
