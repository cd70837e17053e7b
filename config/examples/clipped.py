"""Diffusion with clipped gradients. Clipping is not linear, so this is a NumPy step."""

import numpy as np


def numpy_step(net, w, *, limit=3.0):
    """`w` is nodes × dimension × seeds."""
    gradient = net.gradient(w)
    length = np.linalg.norm(gradient, axis=1, keepdims=True)
    return net.combine(w - net.mu * gradient * limit / np.maximum(length, limit))
