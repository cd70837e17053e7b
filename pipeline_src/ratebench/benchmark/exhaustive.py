"""The peer of `strategies: auto`: judge every design of a fine grid, and drop none early.

The grid also holds CTA, consensus and random-k, which `auto` leaves out.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.search.judge import Judge
from ratebench.studies.diffusion.search.space import MU, WEIGHTS
from ratebench.studies.diffusion.spec import DiffusionSpec

_SUMS_OF_STEPS = np.geomspace(0.3, 20, 16)
"""The sum of a run's steps, times the mean curvature. The best of any method lies well within."""
_GAMMAS = [0.05, 0.12, 0.25, 0.5, 1.0]
_FINALISTS, _FINAL_BLOCKS = 12, range(16, 32)


@np.errstate(all="ignore")
def exhaustive(study: dict[str, Any], seed: int) -> tuple[int, list[tuple[str, int]]]:
    """The number of designs, and the line of config and the last iteration of the best.

    On even data there is a second: the best design of ATC, with tuned weights.
    """
    first = Grid(parse(DiffusionSpec, study), seed).points[0].setting
    curvatures = first.linearisation.eigenvalues
    strategies = {
        str(at): each
        for at, each in enumerate(_strategies(first.problem.dimension, study["iterations"]))
    }
    listed = study | {"strategies": strategies, "step": {"mu": 1, "decay": 0}}
    sums = _SUMS_OF_STEPS / np.exp(np.log(curvatures).mean())
    judged = []
    for point in Grid(parse(DiffusionSpec, listed), seed).points:
        judge = Judge(point.search)
        for branch in point.search.space.branches:
            if until := judge.trial(branch.start, 1.0).iterations:
                designs = [branch.start | {MU: float(f"{each / until:.3g}")} for each in sums]
                scores = judge.scores(designs, range(1), 1.0)
                judged += [
                    (each, judge, design) for each, design in zip(scores, designs, strict=True)
                ]
    judged.sort(key=lambda each: each[0])
    finals = [min(judged[:_FINALISTS], key=lambda at: at[1].scores([at[2]], _FINAL_BLOCKS, 1.0))]
    if first.linearisation.node_gradients is None:  # Only then does `auto` tune weights.
        score, judge, best = next(
            at for at in judged if at[1].search.stand_in.strategy.kind == "atc"
        )
        finals.append((score, judge, best | {WEIGHTS: "tuned"}))
    lines = [
        (judge.search.space.line(best), judge.trial(best, 1.0).iterations)
        for _, judge, best in finals
    ]
    return len(judged), lines


def _strategies(dimension: int, iterations: int) -> Iterator[dict[str, Any]]:
    def whole(low: int, high: int, count: int) -> list[int]:
        return sorted(set(np.geomspace(low, high, count).round().astype(int).tolist()))

    for weights in ("metropolis", "uniform", "hastings"):
        yield {"kind": "atc", "weights": weights, "local_steps": whole(1, iterations // 4, 24)}
    for kind in ("cta", "consensus"):
        yield {"kind": kind, "local_steps": whole(1, iterations // 16, 4)}
    for kind in ("exact_diffusion", "extra", "gradient_tracking", "push_sum", "noncooperative"):
        yield {"kind": kind}
    yield {"kind": "admm", "penalty": np.geomspace(0.03, 100, 8).tolist()}
    compressions = (
        {"kind": "sign"},
        {"kind": "top_k", "k": whole(1, dimension, 5)},
        {"kind": "qsgd", "levels": [1, 3, 15]},
    )
    for weights in ("metropolis", "uniform"):
        for compression in compressions:
            yield {
                "kind": "choco",
                "weights": weights,
                "gamma": _GAMMAS,
                "compression": compression,
            }
    yield {
        "kind": "choco",
        "gamma": _GAMMAS,
        "compression": {"kind": "random_k", "k": dimension // 4},
    }
