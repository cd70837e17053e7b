"""The wide engine against the lane engine, which is held against plain loops, on the same draws."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ratebench.diffusion.engine.simulator import simulate_block
from ratebench.simd.arrays import LANES
from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.spec import DiffusionSpec

from . import plain

BLOCK, LANE = 1, 3
UNEVEN = {"regularization": 0.1, "partition": {"kind": "dirichlet"}}
PROBLEMS = [
    {"loss": "logistic", "dimension": 35, "regularization": 0.5, "batch": 5},
    {"loss": "least_squares", "dimension": 3, "heterogeneity": 5, "drift": 0.01, "batch": 2},
    *(
        UNEVEN | {"loss": loss, "data": {"dataset": dataset}, "batch": batch}
        for loss, dataset, batch in [
            ("logistic", "breast_cancer", 1),
            ("least_squares", "diabetes", 19),
            ("softmax", "wine", 6),
            ("softmax", "iris", "full"),
            ("softmax", "digits", 7),
        ]
    ),
]
STRATEGIES = [*plain.STRATEGIES, *plain.DRAWING, {"kind": "atc", "weights": "adaptive"}]
TOPOLOGIES = [
    {"kind": "scale_free", "nodes": 5, "attachments": 2},
    {"kind": "complete", "nodes": 9},
    {"kind": "exponential", "nodes": 5, "directed": True},
    {"kind": "random_matching", "nodes": 5},
    {"kind": "one_peer_exponential", "nodes": 4},
]
FAULTS = [{}, {"loss": 0.3}, {"sleep": 0.3}, {"noise": 0.01, "quantization": 0.05}]
FAULTS += [{"loss": 0.2, "sleep": 0.2}]
STEP_WITH_EVERYTHING = """
import numpy as np

def numpy_step(net, w, memory):
    g = net.gradient(w) + net.gradient(memory, fresh=True)
    if net.iteration % 3 == 0:
        g = net.gradient(w, full=FULL)
    sent = net.compress(np.tanh(w - net.mu * g), "qsgd", levels=8)
    return net.combine(sent, when=np.full(w.shape[-1], net.iteration % 4 > 0)), w / 2
"""


def study(strategies, problem=PROBLEMS[0], topology=TOPOLOGIES[0], faults=(), **changes):
    return {
        "problem": problem,
        "step": {"mu": 0.4, "offset": 20, "decay": 0.7},
        "iterations": 25,
        "strategies": {str(at): each for at, each in enumerate(strategies)},
        "topologies": {"t": topology},
        "noise": {"n": {"variances": 0.5, "noisy": {"count": 1, "variance": 4}}},
        "links": {"l": dict(faults)},
    } | changes


def records(config, is_wide):
    points = Grid(parse(DiffusionSpec, config), 0).points
    resolved = {
        point.setting.name: (
            replace(point.setting, is_wide=is_wide),
            point.search.combination(point.setting),
        )
        for point in points
    }
    return simulate_block(resolved, 0, BLOCK * LANES + LANE if is_wide else BLOCK)


def assert_engines_agree(config, rtol=1e-7):
    lanes, wide = records(config, False), records(config, True)
    assert lanes.keys() == wide.keys()
    for key, record in lanes.items():
        for name in ("metrics", "node_risk", "sent"):
            expected = record[name][..., min(LANE, record[name].shape[-1] - 1)]
            np.testing.assert_allclose(
                wide[key][name][..., 0], expected, rtol, atol=1e-12, err_msg=f"{name} of {key}"
            )


@pytest.mark.parametrize("problem", PROBLEMS, ids=range(len(PROBLEMS)))
def test_every_method_and_compressor_in_one_stack(problem):
    assert_engines_agree(study(STRATEGIES, problem))


def test_a_long_sweep_beside_single_settings():
    # The sweep's 50 weight vectors may go to BLAS, while the others' stay in registers.
    sweep = [{"kind": "cta", "step": {"mu": mu}} for mu in (0.1, 0.2, 0.3, 0.4, 0.5)]
    assert_engines_agree(study([{"kind": "atc"}, *sweep, {"kind": "extra"}], PROBLEMS[-1]))


@pytest.mark.parametrize("faults", FAULTS[1:], ids=str)
def test_every_method_under_every_fault(faults):
    assert_engines_agree(study(STRATEGIES, PROBLEMS[4], faults=faults))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(STRATEGIES), min_size=1, max_size=4),
    st.sampled_from(PROBLEMS),
    st.sampled_from(TOPOLOGIES),
    st.sampled_from(FAULTS),
    st.sampled_from([{}, {"noise": {"n": {"variances": 0}}}, {"iterations": 1}]),
)
def test_any_mixture_of_settings(strategies, problem, topology, faults, changes):
    # Nodes alone run anywhere, so the study is not refused where it skips all the others.
    alone = {"kind": "noncooperative"}
    assert_engines_agree(study([*strategies, alone], problem, topology, faults, **changes))


def test_runs_longer_than_one_traced_stretch():
    strategies = [
        {"kind": "scaffold", "clients": 2, "local_steps": 7, "server": {"kind": "momentum"}},
        {"kind": "proxskip", "probability": 0.1},
        {"kind": "atc", "average_from": 4000},
    ]
    assert_engines_agree(study(strategies, PROBLEMS[2], iterations=4097))


@pytest.mark.parametrize("problem", [PROBLEMS[1], PROBLEMS[4]], ids=["drift", "table"])
@pytest.mark.parametrize("faults", FAULTS, ids=str)
def test_a_numpy_step(tmp_path, problem, faults):
    (path := tmp_path / "step.py").write_text(f"FULL = {'data' in problem}{STEP_WITH_EVERYTHING}")
    assert_engines_agree(study([{"kind": "custom", "path": path}], problem, faults=faults))


def test_a_step_that_raises_late_leaves_the_others_in_its_stack(tmp_path):
    (path := tmp_path / "step.py").write_text(
        "def linear_step(net, w):\n"
        "    assert net.iteration[0] != 4097\n"
        "    return net.combine(w - net.mu * net.gradient(w))\n"
    )
    own = {"kind": "custom", "path": path}
    first, _, last = strategies = [{"kind": "atc"}, own, {"kind": "extra"}]
    found = sorted(records(study(strategies, PROBLEMS[2], iterations=4100), True).items())
    alone = sorted(records(study([first, last], PROBLEMS[2], iterations=4100), True).items())
    assert "AssertionError" in found.pop(1)[1].error
    for (_, record), (_, expected) in zip(found, alone, strict=True):
        np.testing.assert_allclose(record["metrics"], expected["metrics"], rtol=1e-8)
