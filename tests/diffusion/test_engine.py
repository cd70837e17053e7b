"""The compiled engine against plain loops on the same draws."""

import pickle
import re
from itertools import count, cycle, islice

import numba
import numpy as np
import pytest
from ratebench.diffusion.compressors import COMPRESSORS, compressor
from ratebench.diffusion.engine import draws, in_place, interpreter
from ratebench.diffusion.engine.simulator import simulate_block
from ratebench.diffusion.streams import Purpose, generator
from ratebench.diffusion.theory import recursion
from ratebench.diffusion.theory.finite import finite_time
from ratebench.simd import functions
from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import load, store
from scipy.special import expit

from . import exact, plain

LEAST_SQUARES = {"loss": "least_squares", "features": {"kind": "gaussian", "variances": [1, 2]}}
BLOCK, LANE = 2, 5
REPLICATE = BLOCK * LANES + LANE


def assert_same_run(setting, combination, trajectory):
    record = simulate_block({"key": (setting, combination)}, 0, BLOCK)["key"]
    w = trajectory[setting.measured - 1]
    risk = setting.problem.risk(w.reshape(-1, w.shape[-1])).reshape(w.shape[:2])
    np.testing.assert_allclose(record["node_risk"][..., LANE], risk, rtol=1e-9)
    msd = ((w - setting.problem.optimum) ** 2).sum(axis=2).mean(axis=1)
    expected = np.column_stack([risk.mean(axis=1), msd, w.var(axis=1).sum(axis=1)])
    np.testing.assert_allclose(record["metrics"][:, :3, LANE], expected, rtol=1e-9, atol=1e-25)


def assert_follows_its_equations(strategy, matrices=None, **changes):
    setting, combination, A = plain.resolve(plain.small(strategy, **changes))
    problem = setting.problem
    source = plain.table_gradients if problem.metric else plain.synthetic_gradients
    w = plain.trajectory(
        strategy, setting, combination, matrices or A, source(setting, REPLICATE), None, REPLICATE
    )
    if problem.drift:
        shifts = np.array(list(islice(plain.truth_shifts(problem, REPLICATE), len(w))))
        pull = problem.hessian - problem.regularization * np.eye(problem.dimension)
        w = w - (shifts @ np.linalg.solve(problem.hessian, pull))[:, None]
    assert_same_run(setting, combination, w)


@pytest.mark.parametrize("changes", [{}, {"problem": LEAST_SQUARES}], ids=["logistic", "squares"])
@pytest.mark.parametrize("strategy", plain.STRATEGIES + plain.DRAWING, ids=plain.name)
def test_every_method_follows_its_equations(strategy, changes):
    assert_follows_its_equations(strategy, **changes)


def test_every_compressor_has_a_plain_version():
    tested = {compressor(each).code for each in plain.COMPRESSIONS}
    assert tested == set(range(len(COMPRESSORS)))


@pytest.mark.parametrize(
    "problem",
    [
        {"heterogeneity": 0.05, "batch": 3, "regularization": 0.5},
        {"loss": "least_squares", "heterogeneity": 5, "drift": 0.01, "regularization": 0.5},
        {
            "loss": "least_squares",
            "truth": [[k, 1] for k in range(5)],
            "features": {"kind": "gaussian", "variances": [[1, k + 0.5] for k in range(5)]},
            "batch": 4,
        },
    ],
    ids=["logistic", "drift", "lists"],
)
def test_uneven_and_drifting_data(problem):
    assert_follows_its_equations({"kind": "atc"}, problem=problem, iterations=600)


@pytest.mark.parametrize("kind", ["atc", "gradient_tracking", "push_sum"])
def test_graphs_that_change(kind):
    def drawn_pairs():
        random = generator(0, Purpose.LINKS, REPLICATE)
        while True:
            yield exact.means_of(np.argsort(random.random(5))[:4].reshape(2, 2), 5)

    listed = [[[0, 1], [2, 3]], [[3, 4]], [[1, 2], [4, 0]]]
    for topology, matrices in (
        ({"kind": "one_peer_exponential", "nodes": 8}, (exact.one_peer(8, i) for i in count(1))),
        ({"kind": "random_matching", "nodes": 5}, drawn_pairs()),
        ({"kind": "sequence", "graphs": listed}, cycle(exact.means_of(p, 5) for p in listed)),
    ):
        changes = {"topologies": {"t": topology}, "noise": {"n": {}}, "iterations": 4200}
        assert_follows_its_equations({"kind": kind}, matrices, **changes)


def test_push_sum_on_a_directed_graph_across_blocks_of_draws(tmp_path):
    (path := tmp_path / "links.txt").write_text("0 1\n1 2\n2 3\n3 4\n4 0\n0 2\n0 3\n")
    strategy, topologies = (
        {"kind": "push_sum"},
        {"t": {"kind": "file", "path": path, "directed": True}},
    )
    study = plain.small(strategy, topologies=topologies, iterations=1500)
    setting, combination, A = plain.resolve(study)
    np.testing.assert_allclose(A[0], [0.25, 0.25, 0.25, 0.25, 0])
    gradients = plain.synthetic_gradients(setting, REPLICATE)
    assert_same_run(
        setting, combination, plain.trajectory(strategy, setting, combination, A, gradients)
    )


@pytest.mark.parametrize("batch", [1, 4, "full"])
@pytest.mark.parametrize(
    ("loss", "dataset"),
    [("logistic", "breast_cancer"), ("least_squares", "diabetes"), ("softmax", "wine")],
)
def test_tables_and_mini_batches(loss, dataset, batch):
    problem = {"loss": loss, "data": {"dataset": dataset}, "regularization": 0.1, "batch": batch}
    problem["partition"] = {"kind": "dirichlet"}
    assert_follows_its_equations({"kind": "atc", "weights": "uniform"}, problem=problem)


def test_a_state_so_large_that_it_is_combined_in_place():
    problem = {"loss": "softmax", "data": {"dataset": "digits"}, "regularization": 0.1}
    setting = plain.resolve(plain.small({"kind": "atc"}, problem=problem))[0]
    assert in_place.pays(setting.network.nodes, setting.problem.dimension)
    assert set(in_place.rewritten(setting.strategy.program(0, 1))[:, 1]) == {0}
    assert_follows_its_equations({"kind": "atc", "weights": "uniform"}, problem=problem)


@pytest.mark.parametrize("topology", [{}, {"kind": "one_peer_exponential", "nodes": 8}], ids=len)
def test_combining_in_place_changes_no_bit(monkeypatch, topology):
    changes = {"problem": {"loss": "least_squares", "dimension": 2 * in_place.STRIP + 3}}
    changes |= {"step": {"mu": 0.01, "decay": 0}, "noise": {"n": {}}}
    changes |= {"topologies": {"t": topology}} if topology else {}
    strategies = [{"kind": "atc"}, {"kind": "push_sum"}] if topology else plain.STRATEGIES
    cells = {plain.name(s): plain.resolve(plain.small(s, **changes))[:2] for s in strategies}
    expected = simulate_block(cells, 0, 0)
    assert all(np.isfinite(record["node_risk"]).all() for record in expected.values())
    monkeypatch.setattr(in_place, "pays", lambda *_: True)
    np.testing.assert_equal(simulate_block(cells, 0, 0), expected)


def test_adaptive_weights_use_only_each_neighbourhoods_past_gradients():
    setting, combination, A = plain.resolve(plain.small({"kind": "atc", "weights": "adaptive"}))
    linked, gradients = A > 0, plain.synthetic_gradients(setting, REPLICATE)
    w, power, history = np.zeros((5, 3)), np.ones(5), []
    for i, mu in enumerate(plain.step_sizes(setting), start=1):
        share = 1 / power / linked.sum(axis=0)
        A = linked * np.minimum.outer(share, share) * power * (1 - np.eye(5))
        g = next(gradients)(w)
        w = (A + np.diag(1 - A.sum(axis=0))).T @ (w - mu * g)
        power += 32 / (i + 31) * ((g**2).sum(axis=1) - power)
        history.append(w)
    assert_same_run(setting, combination, np.array(history))


@pytest.mark.parametrize(
    "strategy", [{"kind": "atc", "weights": "hastings"}, {"kind": "push_sum"}], ids=plain.name
)
def test_faulty_links_keep_the_weights_stochastic(strategy):
    faults = {"loss": 0.3, "sleep": 0.2, "noise": 0.01, "quantization": 0.05}
    setting, combination, A = plain.resolve(
        plain.small(strategy, links={"bad": faults}, iterations=150)
    )
    gradients, random = (
        plain.synthetic_gradients(setting, REPLICATE),
        generator(0, Purpose.LINKS, REPLICATE),
    )
    links, pushes = np.triu(A > 0, 1), strategy["kind"] == "push_sum"
    w, x, mass, history = np.zeros((5, 3)), np.zeros((5, 3)), np.ones((5, 1)), []
    for mu in plain.step_sizes(setting):
        awake, up = random.random(5) >= 0.2, np.zeros((5, 5))
        up[links] = random.random(links.sum()) >= 0.3
        sent = A * (up + up.T) * np.outer(awake, awake)
        kept = 1 - sent.sum(axis=1 if pushes else 0)
        assert kept.min() > 0
        x = x - mu * awake[:, None] * next(gradients)(w)
        rounded = 0.05 * np.floor(x / 0.05 + random.random((5, 3)))
        noise = plain.box_muller(*random.random((5, 3, 2)).transpose(2, 0, 1))[0]
        x = (
            kept[:, None] * x
            + sent.T @ rounded
            + np.sqrt(0.01 * (sent**2).sum(axis=0))[:, None] * noise
        )
        mass = (np.diag(kept) + sent).T @ mass
        history.append(w := x / mass)
    assert_same_run(setting, combination, np.array(history))


def test_a_cell_is_the_same_to_the_bit_whoever_shares_its_draws():
    strategies = plain.STRATEGIES + plain.DRAWING
    batch = {plain.name(each): plain.resolve(plain.small(each))[:2] for each in strategies}
    together = simulate_block(batch, 0, 0)
    for key, resolved in batch.items():
        alone = simulate_block({key: resolved}, 0, 0)[key]
        np.testing.assert_array_equal(alone["metrics"], together[key]["metrics"])


FORMS = pytest.mark.parametrize(
    ("form", "changes"), [("advance_basic", {}), ("advance", {"links": {"lossy": {"loss": 0.2}}})]
)


@FORMS
def test_arrays_that_arrive_read_only_reuse_the_compiled_code(form, changes):
    buffers = []
    sent = pickle.dumps(
        plain.resolve(plain.small({"kind": "atc"}) | changes)[:2], 5, buffer_callback=buffers.append
    )
    received = pickle.loads(sent, buffers=[bytes(buffer) for buffer in buffers])
    assert not received[1].weights.flags.writeable
    simulate_block({"key": received}, 0, 0)
    finite_time(*received)
    simulate_block({"key": plain.resolve(plain.small({"kind": "extra"}) | changes)[:2]}, 0, 0)
    for kernel in (getattr(interpreter, form), draws._fill_synthetic, getattr(recursion, form)):
        assert len(kernel.signatures) == 1


def test_vector_functions_match_numpy():
    @numba.njit
    def evaluate(z, u, v, out):
        count = len(z) // LANES
        for j in range(count):
            cos, sin = functions.normal_pair(load(u, j), load(v, j))
            store(out, j, functions.sigmoid(load(z, j)))
            store(out, count + j, cos)
            store(out, 2 * count + j, sin)

    random = np.random.default_rng(0)
    z, (u, v), out = (
        random.normal(0, 1, 4096) * np.geomspace(1e-3, 150, 4096),
        random.random((2, 4096)),
        np.empty((3, 4096)),
    )
    z[:2], u[:2], v[:2] = (1e300, -1e300), (0, 1 - 2.0**-53), (0, 1 - 2.0**-53)
    evaluate(z, u, v, out)
    np.testing.assert_allclose(out[0], expit(z), rtol=1e-15, atol=1e-300)
    np.testing.assert_allclose(out[1:], plain.box_muller(u, v), rtol=0, atol=1e-14)


@FORMS
@pytest.mark.slow
def test_the_hot_loop_compiles_to_vector_instructions_with_no_library_call(form, changes):
    resolved, kernel = (
        plain.resolve(plain.small({"kind": "atc"}) | changes)[:2],
        getattr(interpreter, form),
    )
    simulate_block({"key": resolved}, 0, 0)
    fresh = numba.njit(kernel.py_func, error_model="numpy", _nrt=False)
    fresh.compile(signature := kernel.signatures[0])
    assembly = fresh.inspect_asm(signature)
    packed = re.findall(r"(?:mul|madd\d+)pd|fm(?:ul|la)\S*\s.*\.2d|fm(?:ul|la)\.2d", assembly)
    scalar = re.findall(r"(?:mul|madd\d+)sd|f(?:mul|madd)\s+d\d", assembly)
    assert len(packed) > 5 * len(scalar) and len(packed) > 50
    assert not re.search(r"\b_?(exp|log|sin|cos)\b", assembly)
