"""Diffusion with momentum. It is linear, so it gets the compiled engine and a predicted curve."""


def linear_step(net, w, velocity, *, momentum=0.5):
    """The arguments after `net` are the state. It starts at zero, and `w` is the estimate."""
    velocity = momentum * velocity + (1 - momentum) * net.gradient(w)
    return net.combine(w - net.mu * velocity), velocity
