"""Slow, plain versions of the draws and the methods, written from their published equations.

Estimates are nodes × dimension for one seed, and A[l, k] is the weight that k gives to l.
"""

import numpy as np
from ratebench.diffusion import spec
from ratebench.diffusion.grid import Grid
from ratebench.diffusion.streams import Purpose, generator
from ratebench.diffusion.weights.rules import combination_by_rule
from ratebench.spec import parse
from scipy.special import expit

VARIANCES = [9.0, 1.0, 0.5, 2.0, 4.0]
PAPER = {
    "problem": {"loss": "logistic", "truth": [1, -0.5], "regularization": 5},
    "step": {"mu": 10},
    "topologies": {"ring": {"kind": "ring", "nodes": 8}},
    "noise": {"paper": {"variances": [100, 1, 2, 1.5, 1, 2.5, 1, 80]}},
}


def small(strategy, **changes):
    return {
        "problem": {"loss": "logistic", "truth": [1, -0.5, 0.3], "regularization": 0.5},
        "step": {"mu": 1, "offset": 20},
        "iterations": 40,
        "seeds": 16,
        "strategies": {"s": strategy},
        "topologies": {"t": {"kind": "scale_free", "nodes": 5, "attachments": 2}},
        "noise": {"n": {"variances": VARIANCES}},
    } | changes


def resolve(study, seed=0):
    """The first setting of a study, its combination and the dense matrix A."""
    point = Grid(parse(spec.Study, study), seed).points[0]
    combination = point.given or combination_by_rule(point.setting)
    return point.setting, combination, point.setting.network.matrix(combination.weights).toarray()


def box_muller(u, v):
    radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * np.pi * (v - 0.5)
    return radius * np.cos(angle), radius * np.sin(angle)


def synthetic_gradients(setting, replicate):
    """One function W → g(W) per iteration."""
    problem, random = setting.problem, generator(0, Purpose.SAMPLES, replicate)
    deviations = np.sqrt(setting.variances)[:, None]
    while True:
        u = random.random((problem.nodes, 2 * problem.dimension + 1))
        normal, noise = box_muller(u[:, 1::2], u[:, 2::2])
        h = problem.scales * normal + np.where(u[:, :1] < 0.5, problem.offset, -problem.offset)
        if problem.logistic:
            y, added, link = 2 * u[:, 0] % 1 < expit(h @ problem.truth), deviations * noise, expit
        else:
            y, added, link = h @ problem.truth + (deviations * noise)[:, 0], 0, np.positive
        yield (
            lambda w, h=h, y=y, added=added, link=link: (
                (link((h * w).sum(axis=1)) - y)[:, None] * h + problem.regularization * w + added
            )
        )


def table_gradients(setting, replicate):
    problem, random = setting.problem, generator(0, Purpose.SAMPLES, replicate)
    noises = generator(0, Purpose.GRADIENT_NOISE, replicate)
    held = np.split(np.arange(len(problem.labels)), problem.row_starts[1:-1])
    link = expit if problem.logistic else np.positive

    def gradient(w, batches, noise):
        rows = []
        for k, batch in enumerate(batches):
            x, y = problem.features[batch], problem.labels[batch]
            own = (link(x @ w[k]) - y) @ x / len(y) + problem.regularization * w[k]
            rows.append(own * len(held[k]) * problem.nodes / len(problem.labels))
        return np.array(rows) + np.sqrt(setting.variances)[:, None] * noise

    while True:
        batches = held
        if problem.batch:
            batches = [
                rows[(random.random(problem.batch) * len(rows)).astype(int)] for rows in held
            ]
        u = noises.random((problem.nodes, problem.dimension, 2))
        noise = box_muller(u[..., 0], u[..., 1])[0]
        yield lambda w, batches=batches, noise=noise: gradient(w, batches, noise)


def run(kind, A, p, gradients, steps, zeros, local_steps=1):
    """The estimates after each iteration."""
    T, eye, w, history = A.T, np.eye(len(A)), zeros, []
    previous = psi = tracker = g_previous = scaled_previous = x = zeros
    mass = np.ones((len(A), 1))
    for i, (mu, g) in enumerate(zip(steps, gradients, strict=False), start=1):
        mix = T if i % local_steps == 0 else eye
        if kind == "noncooperative":
            w = w - mu * g(w)
        elif kind == "centralized":
            w = w - mu * p @ g(w)
        elif kind == "atc":
            w = mix @ (w - mu * g(w))
        elif kind == "cta":
            w = mix @ w - mu * g(mix @ w)
        elif kind == "consensus":
            w = mix @ w - mu * g(w)
        elif kind == "exact_diffusion":  # Yuan, Ying, Zhao and Sayed
            psi, psi_previous = w - mu * g(w), psi
            w = (eye + T) / 2 @ (psi + w - psi_previous)
        elif kind == "extra":  # Shi, Ling, Wu and Yin, in the two-step form; the start is zero
            scaled = mu * g(w)
            new = (eye + T) @ w - (eye + T) / 2 @ previous - (scaled - scaled_previous)
            w, previous, scaled_previous = new, w, scaled
        elif kind == "gradient_tracking":  # Nedić, Olshevsky and Shi
            tracker, g_previous = T @ tracker + g(w) - g_previous, g(w)
            w = T @ w - mu * tracker
        elif kind == "push_sum":  # Assran, Loizou, Ballas and Rabbat
            x, mass = T @ (x - mu * g(w)), T @ mass
            w = x / mass
        history.append(w)
    return np.array(history)


def step_sizes(setting):
    step = setting.strategy.schedule
    return [step.mu / (i + step.offset) ** step.decay for i in range(1, setting.iterations + 1)]


DIRECTED = {"t": {"kind": "exponential", "nodes": 5, "directed": True}}
STRATEGIES = [
    {"kind": "noncooperative"},
    {"kind": "centralized"},
    {"kind": "centralized", "weights": "optimal"},
    {"kind": "atc", "weights": "hastings"},
    {"kind": "cta", "weights": "uniform"},
    {"kind": "consensus", "weights": "hastings"},
    {"kind": "atc", "local_steps": 3},
    {"kind": "consensus", "local_steps": 2},
    {"kind": "cta", "average_from": 7},
    {"kind": "exact_diffusion"},
    {"kind": "extra"},
    {"kind": "gradient_tracking"},
    {"kind": "push_sum"},
]


def trajectory(strategy, setting, combination, A, gradients, dimension=None):
    zeros = np.zeros((len(A), dimension or setting.problem.dimension))
    p, steps = combination.influence, step_sizes(setting)
    w = run(strategy["kind"], A, p, gradients, steps, zeros, strategy.get("local_steps", 1))
    start = strategy.get("average_from", len(w)) - 1
    w[start:] = np.cumsum(w[start:], axis=0) / np.arange(1, len(w) - start + 1)[:, None, None]
    return w


def name(strategy):
    return "-".join(map(str, strategy.values()))
