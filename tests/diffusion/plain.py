"""Slow, plain versions of the draws and the methods, written from their published equations.

Estimates are nodes × dimension for one seed, and A[l, k] is the weight that k gives to l.
"""

from collections import defaultdict
from itertools import count, repeat
from types import SimpleNamespace

import numpy as np
from ratebench.diffusion.losses import Logistic, Softmax
from ratebench.diffusion.methods import METHODS
from ratebench.diffusion.streams import Purpose, generator
from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.spec import DiffusionSpec
from scipy.special import expit, softmax

UNSCALED = ("noncooperative", "fedavg", "fedprox", "scaffold", "proxskip")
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
    point = Grid(parse(DiffusionSpec, study), seed).points[0]
    combination = point.search.combination(point.setting)
    return point.setting, combination, point.setting.network.matrix(combination.weights).toarray()


def box_muller(u, v):
    radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * np.pi * (v - 0.5)
    return radius * np.cos(angle), radius * np.sin(angle)


def truth_shifts(problem, replicate):
    """How far the truths have moved, at each iteration."""
    random, shift = generator(0, Purpose.DRIFT, replicate), 0
    while True:
        move = box_muller(*random.random((problem.dimension, 2)).T)[0]
        yield (shift := shift + np.sqrt(problem.drift) * move)


def synthetic_gradients(setting, replicate):
    """One function W → g(W) per iteration. Samples are nodes × batch × dimension."""
    problem, random = setting.problem, generator(0, Purpose.SAMPLES, replicate)
    deviations = np.sqrt(setting.variances)[:, None]
    for shift in truth_shifts(problem, replicate):
        u = random.random((problem.nodes, problem.batch, 2 * problem.dimension + 1))
        normal, noise = box_muller(u[..., 1::2], u[..., 2::2])
        h = problem.scales[:, None] * normal + np.where(u[..., :1] < 0.5, 1, -1) * problem.offset
        y = (h * (problem.truths + shift)[:, None]).sum(axis=2)
        if isinstance(problem.loss, Logistic):
            y, added, link = 2 * u[..., 0] % 1 < expit(y), deviations * noise[:, 0], expit
        else:
            y, added, link = y + deviations * noise[..., 0], 0, np.positive

        def gradient(w, h=h, y=y, added=added, link=link):
            residuals = link((h * w[:, None]).sum(axis=2)) - y
            return (residuals[..., None] * h).mean(axis=1) + problem.regularization * w + added

        yield gradient


def table_gradients(setting, replicate):
    problem, random = setting.problem, generator(0, Purpose.SAMPLES, replicate)
    noises = generator(0, Purpose.GRADIENT_NOISE, replicate)
    held = np.split(np.arange(len(problem.labels)), problem.row_starts[1:-1])
    link = expit if isinstance(problem.loss, Logistic) else np.positive

    def gradient(w, batches, noise):
        rows = []
        for k, batch in enumerate(batches):
            x, y = problem.features[batch], problem.labels[batch]
            if isinstance(problem.loss, Softmax):
                chances = softmax(x @ w[k].reshape(problem.classes, -1).T, axis=1)
                residuals = (chances - np.eye(problem.classes)[y.astype(int)]).T
            else:
                residuals = link(x @ w[k]) - y
            own = (residuals @ x).ravel() / len(y) + problem.regularization * w[k]
            share = len(held[k]) * problem.nodes / len(problem.labels)
            rows.append(own if setting.strategy.kind in UNSCALED else own * share)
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


def step(strategy, s, i, steps, g, net):
    """Take the state `s` through iteration i. `net` has this iteration's mix, clients and so on."""
    kind, mu, w, K = strategy["kind"], steps[i - 1], s["w"], strategy.get("local_steps", 1)
    mix = net.mix if i % K == 0 else np.positive
    if beta := strategy.get("momentum"):

        def g(at, gradient=g):
            s["velocity"] = beta * s["velocity"] + gradient(at)
            return s["velocity"]

    if kind == "noncooperative":
        w = w - mu * g(w)
    elif kind == "centralized":
        w = w - mu * np.tensordot(net.p, g(w), 1)
    elif kind == "atc":
        w = mix(w - mu * g(w))
    elif kind == "cta":
        w = mix(w)
        w = w - mu * g(w)
    elif kind == "consensus":
        w = mix(w) - mu * g(w)
    elif kind == "exact_diffusion":  # Yuan, Ying, Zhao and Sayed
        psi = w - mu * g(w)
        phi, s["psi"] = psi + w - s["psi"], psi
        w = (phi + mix(phi)) / 2
    elif kind == "extra":  # Shi, Ling, Wu and Yin, in the two-step form; the start is zero
        both, scaled = w + mix(w), mu * g(w)
        w = both - s["both"] / 2 - (scaled - s["scaled"])
        s["both"], s["scaled"] = both, scaled
    elif kind == "gradient_tracking":  # Nedić, Olshevsky and Shi
        now = g(w)
        s["tracker"], s["g"] = mix(s["tracker"]) + now - s["g"], now
        w = mix(w) - mu * s["tracker"]
    elif kind == "push_sum":  # Assran, Loizou, Ballas and Rabbat
        s["x"] = mix(s["x"] - mu * g(w))
        w = (s["x"].T / net.mass).T
    elif kind == "choco":  # Koloskova, Stich and Jaggi; `heard` sums a node's copies by weight
        half = w - mu * g(w)
        sent = net.compress(half - s["public"])
        s["public"], s["heard"] = s["public"] + sent, s["heard"] + mix(sent)
        w = half + strategy["gamma"] * (s["heard"] - s["public"])
    elif kind == "admm":  # Ling, Shi, Wu and Ribeiro, who give each link the weight one
        c, laplacian = strategy.get("penalty", 1), (w - mix(w)) * (net.degrees.max() + 1)
        s["dual"] = s["dual"] + c * laplacian
        w = w - ((g(w) + c * laplacian + s["dual"]).T / (2 * c * net.degrees + 1 / mu)).T
    elif kind in ("fedavg", "fedprox", "scaffold"):  # McMahan; Li; Karimireddy, all et al.
        c, pull = np.average(s["c"], 0, net.rows), strategy.get("proximal", 0) * (s["y"] - w)
        s["y"] = s["y"] - mu * (g(s["y"]) + pull - s["c"] + c)
        if i % K == 0:
            drawn = net.clients()
            if kind == "scaffold":
                s["c"] = s["c"].copy()
                s["c"][drawn] += (w - s["y"])[drawn] / sum(steps[i - K : i]) - c
            delta = np.average(s["y"][drawn], 0, net.rows[drawn]) - w
            s["y"] = w = w + server_move(s, delta, **strategy.get("server") or {})
    elif kind == "proxskip":  # Mishchenko, Malinovsky, Stich and Richtárik
        p = strategy["probability"]
        s["own"] = hat = s["own"] - mu * (g(s["own"]) - s["h"])
        if net.toss(p):
            s["own"] = w = 0 * w + np.average(hat - mu / p * s["h"], 0, net.rows)
        s["h"] = s["h"] + p / mu * (s["own"] - hat)
    else:
        raise NotImplementedError(f"write a plain loop for {kind}")
    start = strategy.get("average_from", np.inf)
    s["w"], s["reported"] = (
        w,
        w if i <= start else s["reported"] + (w - s["reported"]) / (i - start + 1),
    )


def server_move(s, delta, kind="sgd", step=1, momentum=0.9, beta1=0.9, beta2=0.99, tau=1e-3):
    """Reddi et al.'s rules, for the mean `delta` of the clients' moves."""
    if kind == "momentum":
        delta = s["m"] = momentum * s["m"] + delta
    if kind == "adam":
        s["m"], s["v"] = (
            beta1 * s["m"] + (1 - beta1) * delta,
            beta2 * s["v"] + (1 - beta2) * delta**2,
        )
        delta = s["m"] / (np.sqrt(s["v"]) + tau)
    return step * delta


def choose(size, uniforms):
    """A mask with `size` places set, by Knuth's algorithm S."""
    mask = []
    for u in uniforms:
        mask.append(u < (size - sum(mask)) / (len(uniforms) - len(mask)))
    return np.array(mask)


def compress(x, random, kind="none", k=None, levels=None, unbiased=False):
    """Of one vector, as in Koloskova, Stich and Jaggi."""
    if kind == "top_k":
        return x * np.isin(range(len(x)), np.argsort(-np.abs(x), kind="stable")[:k])
    if kind == "random_k":
        return x * choose(k, random.random(len(x))) * (len(x) / k if unbiased else 1)
    if kind == "qsgd":
        norm, tau = np.linalg.norm(x), 1 + min(len(x) / levels**2, np.sqrt(len(x)) / levels)
        rounded = np.floor(levels * np.abs(x) / norm + random.random(len(x)))
        return np.sign(x) * norm / levels * rounded / (1 if unbiased else tau)
    if kind == "sign":
        return np.where(x < 0, -1, 1) * np.abs(x).mean()
    assert kind == "none", f"write a plain version of {kind}"
    return x


def step_sizes(setting):
    step = setting.strategy.schedule
    return [step.mu / (i + step.offset) ** step.decay for i in range(1, setting.iterations + 1)]


DIRECTED = {"t": {"kind": "exponential", "nodes": 5, "directed": True}}
REQUIRED = {"choco": {"gamma": 0.6}, "fedprox": {"proximal": 0.7, "local_steps": 3}}
REQUIRED["proxskip"] = {"probability": 1}
STRATEGIES = [
    *({"kind": kind} | REQUIRED.get(kind, {}) for kind, method in METHODS.items() if method.step),
    {"kind": "centralized", "weights": "optimal"},
    {"kind": "atc", "weights": "hastings"},
    {"kind": "cta", "weights": "uniform"},
    {"kind": "consensus", "weights": "hastings"},
    {"kind": "atc", "local_steps": 3},
    {"kind": "consensus", "local_steps": 2},
    {"kind": "cta", "average_from": 7},
    {"kind": "atc", "momentum": 0.6},
    {"kind": "gradient_tracking", "momentum": 0.3, "average_from": 5},
    {"kind": "admm", "penalty": 4},
    {"kind": "fedavg", "local_steps": 4},
    {"kind": "scaffold", "local_steps": 3},
    {"kind": "fedavg", "local_steps": 2, "server": {"kind": "momentum", "step": 0.5}},
]
COMPRESSIONS = [
    *({"kind": kind, "k": k} for kind in ("top_k", "random_k") for k in (1, 2)),
    {"kind": "random_k", "k": 1, "unbiased": True},
    {"kind": "qsgd", "levels": 2},
    {"kind": "qsgd", "levels": 4, "unbiased": True},
    {"kind": "sign"},
]
SAMPLING = [
    {"kind": "fedavg", "local_steps": 3, "clients": 2},
    {"kind": "fedprox", "local_steps": 2, "clients": 1, "proximal": 2},
    {"kind": "scaffold", "local_steps": 3, "clients": 2},
    {"kind": "scaffold", "local_steps": 2, "clients": 3, "server": {"kind": "sgd", "step": 1.5}},
    {"kind": "proxskip", "probability": 0.3},
]
ADAM = {"kind": "fedavg", "local_steps": 3, "clients": 2, "server": {"kind": "adam", "step": 0.05}}
DRAWING = [
    *SAMPLING,
    ADAM,
    *({"kind": "choco", "gamma": 0.3, "compression": c} for c in COMPRESSIONS),
]


def trajectory(strategy, setting, combination, A, gradients, dimension=None, replicate=0):
    """The estimates after each iteration. A is a matrix, or yields one for each iteration."""
    nodes, random = setting.network.nodes, generator(0, Purpose.METHOD, replicate)
    state = defaultdict(lambda: np.zeros((nodes, dimension or setting.problem.dimension)))
    how, steps, history = strategy.get("compression", {}), step_sizes(setting), []
    net = SimpleNamespace(
        p=combination.influence,
        mass=np.ones(nodes),
        degrees=setting.network.sizes - 1,
        rows=np.maximum(np.diff(setting.problem.row_starts), 1),
        clients=lambda: choose(strategy.get("clients", nodes), random.random(nodes)),
        toss=lambda p: random.random() < p,
        compress=lambda w: np.array([compress(x, random, **how) for x in w]),
    )
    matrices = repeat(A) if isinstance(A, np.ndarray) else A
    for i, _, g, matrix in zip(count(1), steps, gradients, matrices, strict=False):
        net.mix, net.mass = matrix.T.dot, matrix.T @ net.mass
        step(strategy, state, i, steps, g, net)
        history.append(state["reported"])
    return np.array(history)


def name(strategy):
    return "-".join(name(v) if isinstance(v, dict) else str(v) for v in strategy.values())
