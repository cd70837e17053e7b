"""Both theories against reference values, plain recursions, each other and simulation."""

from itertools import count

import mpmath
import numpy as np
import pytest
import ratebench
from ratebench.diffusion.setting import checkpoints
from ratebench.diffusion.theory import finite, modal, regimes
from ratebench.diffusion.theory.asymptotic import slow_constant
from ratebench.diffusion.theory.prediction import predict

from . import plain

REFERENCE = {  # (Theorem 1, finite-time) at iterations 1,000 and 10,000 on the ring of eight
    ("atc", "hastings"): [(0.00197734, 0.00818342), (0.000197734, 0.00026981)],
    ("atc", "metropolis"): [(0.0155137, 0.0225726), (0.00155137, 0.00163327)],
    ("cta", "hastings"): [(0.00197734, 0.0225727), (0.000197734, 0.00042032)],
    ("cta", "metropolis"): [(0.0155137, 0.0352463), (0.00155137, 0.00176704)],
    ("consensus", "hastings"): [(0.00197734, 0.0220337), (0.000197734, 0.000419531)],
    ("consensus", "metropolis"): [(0.0155137, 0.0350175), (0.00155137, 0.00176654)],
}
SQUARES = {"loss": "least_squares", "truth": [1.0, -0.5, 0.2]}


def theory_of(study):
    return predict(*plain.resolve(study)[:2])


def test_the_papers_setting_matches_the_reference_values_and_simulation():
    strategies = {f"{kind} {rule}": {"kind": kind, "weights": rule} for kind, rule in REFERENCE}
    curves = ratebench.simulate(
        plain.PAPER | {"strategies": strategies, "iterations": 10_000, "seeds": 256}
    )
    found = curves[curves.iteration.isin([1000, 10_000])]
    expected = np.concatenate(list(REFERENCE.values()))
    np.testing.assert_allclose(found[["theory_asymptotic", "theory_finite"]], expected, rtol=1e-5)
    studies = (plain.PAPER | {"strategies": {"s": each}} for each in strategies.values())
    starts = dict(
        zip(strategies, (theory_of(s)["finite_holds_from"] for s in studies), strict=True)
    )
    assert max(starts.values()) < 1000
    late = curves[curves.iteration >= curves.strategy.map(starts).astype(float)]
    standard_error = np.log(late.risk_high / late.risk_low) / 4
    assert (np.abs(np.log(late.risk / late.theory_finite)) < 4 * standard_error).all()
    assert curves.risk.max() > 1e26  # the overshoot is real, and recovered from


def test_equations_26_and_27_and_the_noncooperative_rate():
    traces = 0.852346 + 1.13464 + 2 * np.array(plain.PAPER["noise"]["paper"]["variances"])
    expected = {
        ("atc", "hastings_approximate"): 1 / (1 / traces).sum(),
        ("centralized", "uniform"): traces.sum() / 64,
        ("noncooperative",): traces.mean(),
    }
    for words, trace in expected.items():
        strategy = dict(zip(("kind", "weights"), words, strict=False))
        theory = theory_of(plain.PAPER | {"strategies": {"s": strategy}})
        assert theory["theory_approximate"][-1] == pytest.approx(10 / 4000 * trace, rel=1e-5)
        assert theory["theory_asymptotic"][-1] > 25 * theory["theory_best"][-1]


@pytest.mark.parametrize(("gain", "reference"), [(0.1, 1.98471), (0.25, 2.86017), (0.4, 5.9647)])
def test_the_slow_regimes_constant_is_the_hypergeometric_one(gain, reference):
    exact = mpmath.hyp3f2(1, 1, 1, 2 - gain, 2 - gain, 1) / mpmath.gamma(2 - gain) ** 2
    assert slow_constant(gain) == pytest.approx(float(exact), rel=1e-8)
    assert slow_constant(gain) == pytest.approx(reference, rel=1e-5)


def impulse_risk(strategy, setting, combination, A):
    """Node risks from the plain loop's response to the start and to each noise sample in turn."""
    near, nodes, total = setting.problem.linearisation, len(A), 0
    sources = setting.iterations * nodes
    for mode, eigenvalue in enumerate(near.eigenvalues):
        target = np.append(near.optimum[mode], np.zeros(sources))

        def gradients(mode=mode, eigenvalue=eigenvalue, target=target):
            for i in count():
                kicks = np.eye(nodes, 1 + sources, 1 + i * nodes)
                kicks *= np.sqrt(near.noise(setting.variances)[:, [mode]])
                yield lambda w, kicks=kicks: eigenvalue * (w - target) + kicks

        path = plain.trajectory(strategy, setting, combination, A, gradients(), 1 + sources)
        total += eigenvalue / 2 * ((path - target) ** 2).sum(axis=2)
    return total[setting.measured - 1]


@pytest.mark.parametrize("shortcut", [True, False], ids=["modal", "sparse"])
@pytest.mark.parametrize("strategy", plain.STRATEGIES, ids=plain.name)
def test_the_recursion_equals_the_sum_of_impulse_responses(strategy, shortcut, monkeypatch):
    if not shortcut:
        monkeypatch.setattr(modal, "symmetric_form", lambda *_: None)
    study = plain.small(
        strategy,
        problem={"dimension": 3, "regularization": 0.5},  # two of its eigenvalues are equal
        topologies={"t": {"kind": "scale_free", "nodes": 35}},
        noise={"n": {"noisy": {"count": 9, "variance": 30}}},
        iterations=14,
    )
    resolved = plain.resolve(study)
    found = finite.finite_time(*resolved[:2]).node_risk
    np.testing.assert_allclose(found, impulse_risk(strategy, *resolved), rtol=1e-9)


@pytest.mark.parametrize(
    "problem",
    [
        SQUARES | {"features": {"kind": "gaussian", "variances": [1, 1, 2]}, "regularization": 0.3},
        SQUARES | {"features": {"kind": "mixture", "offset": 0.8}},
    ],
    ids=["gaussian", "mixture"],
)
@pytest.mark.slow
def test_for_least_squares_it_is_exact_from_the_first_iteration(problem):
    strategies = {plain.name(each): each for each in plain.STRATEGIES}
    study = plain.small({}, problem=problem, strategies=strategies, iterations=12, seeds=3008)
    curves = ratebench.simulate(
        study | {"step": {"mu": 1.5, "offset": 10}, "noise": {"n": {"variances": 0.2}}}
    )
    standard_error = np.log(curves.risk_high / curves.risk_low) / 4
    assert standard_error.median() < 0.015
    standard_error += 1e-12  # a server's estimate is certain until its first round ends
    assert (np.abs(np.log(curves.risk / curves.theory_finite)) < 4 * standard_error).all()
    assert (np.abs(np.log(curves.msd / curves.msd_theory)) < 5 * standard_error).all()


@pytest.mark.parametrize(
    ("step", "strategy", "tolerance"),
    [
        ({"mu": 2}, {"kind": "atc", "weights": "uniform"}, 0.01),
        ({"mu": 2, "offset": 10}, {"kind": "gradient_tracking"}, 0.01),
        ({"mu": 2, "offset": 10}, {"kind": "push_sum"}, 0.01),
        ({"mu": 0.5}, {"kind": "centralized"}, 0.1),  # log(i)/i is approached as 1/log(i)
        ({"mu": 0.2}, {"kind": "centralized"}, 0.01),
        ({"mu": 0.2, "offset": 5}, {"kind": "centralized"}, 0.01),
        ({"mu": 0.0002, "decay": 0}, {"kind": "cta"}, 0.01),
        ({"mu": 0.3, "decay": 0.6}, {"kind": "atc", "weights": "hastings"}, 0.03),
        ({"mu": 0.5, "decay": 0.55}, {"kind": "atc", "average_from": 100}, 0.02),
        ({"mu": 2, "offset": 5}, {"kind": "atc", "average_from": 1}, 0.02),
        ({"mu": 2, "offset": 5}, {"kind": "centralized", "average_from": 180_000}, 0.001),
        ({"mu": 1}, {"kind": "centralized", "average_from": 50_000}, 0.001),
    ],
)
def test_the_finite_time_curve_tends_to_the_asymptotic_one(step, strategy, tolerance):
    # Logistic loss with a zero truth starts at its optimum; these features make λ = 1.
    problem = {
        "truth": [0.0],
        "features": {"kind": "gaussian", "variances": 2},
        "regularization": 0.5,
    }
    theory = theory_of(plain.small(strategy, problem=problem, step=step, iterations=200_000))
    assert theory["theory_finite"][-1] == pytest.approx(
        theory["theory_asymptotic"][-1], rel=tolerance
    )
    assert theory["msd_theory"][-1] == pytest.approx(theory["msd_asymptotic"][-1], rel=tolerance)


def test_the_iteration_from_which_theorem_1_holds_can_be_extrapolated():
    def holds_from(iterations):
        hastings = {"s": {"kind": "atc", "weights": "hastings"}}
        theory = theory_of(plain.PAPER | {"strategies": hastings, "iterations": iterations})
        curves = theory["theory_finite"], theory["theory_asymptotic"]
        return regimes.theorem_holds_from(checkpoints(iterations), *curves)

    assert holds_from(100_000) == (39_811, False)
    assert holds_from(10_000) == (pytest.approx(37_000, rel=0.05), True)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"topologies": {"t": {"kind": "ring", "nodes": 501}}, "noise": {"n": {}}}, "500 nodes"),
        ({"links": {"l": {"quantization": 0.1}}}, "rounding the messages"),
        ({"links": {"l": {"loss": 0.1}}, "strategies": {"s": {"kind": "push_sum"}}}, "divides"),
        ({"strategies": {"s": plain.DRAWING[-1]}}, "compressor is not linear"),
        ({"step": {"mu": 50, "decay": 0}, "iterations": 1000}, "overflows"),
        (plain.PAPER | {"strategies": {"s": {"kind": "extra"}}, "iterations": 1000}, "offset"),
    ],
)
def test_an_empty_prediction_says_why(changes, reason):
    theory = theory_of(plain.small({"kind": "atc"}, **changes))
    assert np.isnan(theory["theory_finite"]).all()
    assert reason in str(theory["note"])


@pytest.mark.parametrize("topology", ["ring", "star"])
@pytest.mark.parametrize("kind", ["admm", "extra", "exact_diffusion", "gradient_tracking"])
def test_a_long_prediction_stays_at_its_steady_state(kind, topology):
    changes = {"topologies": {"t": {"kind": topology, "nodes": 8}}, "noise": {"n": {}}}
    changes |= {"problem": SQUARES, "step": {"mu": 0.03, "decay": 0}, "iterations": 20_000}
    risks = theory_of(plain.small({"kind": kind}, **changes))["theory_finite"][-10:]
    assert risks[0] > 0
    np.testing.assert_allclose(risks, risks[0], rtol=1e-6)
