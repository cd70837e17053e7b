"""The built-in methods, each one step in the linear form. A user's method is written the same way.

The arguments after `net` are the state, which starts at zero; the first is the estimate.
"""

from typing import Any

Net = Any
State = Any


def noncooperative(net: Net, w: State) -> State:
    """Equation (18): w ← w − μ·g(w)"""
    return w - net.mu * net.gradient(w)


def centralized(net: Net, w: State) -> State:
    """Equation (19): w ← w − μ·Σₖ pₖ·gₖ(w)"""
    return net.average(w - net.mu * net.gradient(w))


def atc(net: Net, w: State, *, local_steps: int) -> State:
    """Adapt then combine, equations (6) and (7): W ← Aᵀ(W − μ·g(W))"""
    return net.combine(w - net.mu * net.gradient(w), when=net.iteration % local_steps == 0)


def cta(net: Net, w: State, *, local_steps: int) -> State:
    """Combine then adapt: V = AᵀW, W ← V − μ·g(V)"""
    v = net.combine(w, when=net.iteration % local_steps == 0)
    return v - net.mu * net.gradient(v)


def consensus(net: Net, w: State, *, local_steps: int) -> State:
    """W ← AᵀW − μ·g(W)"""
    return net.combine(w, when=net.iteration % local_steps == 0) - net.mu * net.gradient(w)


def exact_diffusion(net: Net, w: State, last_adapted: State) -> State:
    """Exact diffusion, or NIDS: ψᵢ = W − μ·g(W), W ← ½(I + Aᵀ)(ψᵢ + W − ψᵢ₋₁)"""
    adapted = w - net.mu * net.gradient(w)
    corrected = adapted + (w - last_adapted)
    return corrected / 2 + net.combine(corrected) / 2, adapted


def extra(net: Net, w: State, correction: State) -> State:
    """EXTRA in its summed form: Wᵢ₊₁ = AᵀWᵢ − μ·g(Wᵢ) − Σ_{j<i} ½(I − Aᵀ)Wⱼ"""
    mixed = net.combine(w)
    return mixed - correction - net.mu * net.gradient(w), correction + (w - mixed) / 2


def gradient_tracking(net: Net, w: State, tracker: State, last_gradient: State) -> State:
    """DIGing: Yᵢ = AᵀYᵢ₋₁ + gᵢ − gᵢ₋₁, W ← AᵀW − μ·Yᵢ"""
    gradient = net.gradient(w)
    tracker = net.combine(tracker) + (gradient - last_gradient)
    return net.combine(w) - net.mu * tracker, tracker, gradient


def push_sum(net: Net, w: State, numerator: State) -> State:
    """Stochastic gradient push: X ← Aᵀ(X − μ·g(W)), y ← Aᵀy, W = X / y; rows of A sum to one."""
    numerator = net.combine(numerator - net.mu * net.gradient(w))
    return net.debias(numerator), numerator
