"""The ratios that sentences quote, and their intervals, against computations of their own."""

import re

import numpy as np
import pandas as pd
import pytest
from ratebench.report.words import span, unmarked
from ratebench.studies.findings import compute_claims, sections
from scipy import stats

ATC, SIGNS = {"kind": "atc"}, {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}}
SQUARES = {
    "problem": {"loss": "least_squares", "dimension": 4},
    "noise": {"flat": {"variances": 1}},
    "step": {"mu": 2, "offset": 30},
    "iterations": 300,
}
# Both curves cross this target within the last decade, which replicates.parquet holds.
BITS = SQUARES | {"target_risk": 0.004, "strategies": {"full": ATC, "signs": SIGNS}}
FEW = 6
"""With so few seeds the intervals are Student's, which has a closed form."""
QUOTED = r"(?:with|by|at|is|runs|takes|up to) ([\d.]+)(?: times[^(]*)? "
QUOTED += r"\((?:95% interval|range over \w+) ([\d.]+) to ([\d.]+)\)"


def answer(study, name):
    charts = (each for part in sections([study]) for each in (*part.charts, *part.folded_charts))
    return unmarked(next(chart.answer for chart in charts if chart.name == name))


def assert_quotes(sentence, expected, tolerance=5.1e-3):
    found = np.array(re.findall(QUOTED, sentence), float)
    np.testing.assert_allclose(found, np.array(expected), rtol=tolerance)


def finals(study, column="risk", **labels):
    rows = study.tables["replicates"]
    for axis, label in (labels | {"iteration": rows.iteration.max()}).items():
        rows = rows[rows[axis] == label]
    return rows.sort_values("seed")[column].to_numpy()


def student(above, below):
    """The ratio of two means, with the delta method's interval for its logarithm."""
    below = np.broadcast_to(below, above.shape)
    error = stats.sem(above / above.mean() - below / below.mean())
    margin = stats.t.ppf(0.975, len(above) - 1) * error
    return above.mean() / below.mean() * np.exp([0, -margin, margin])


def span_of(ratios):
    return span(value for value, _, _ in ratios)


def test_the_noisiest_node_against_the_quietest(diffusion):
    study = diffusion(seeds=FEW)
    noisy, quiet = (
        {name: finals(study, column, strategy=name) for name in ("alone", "hastings")}
        for column in ("risk_noisiest", "risk_quietest")
    )
    nodes = study.tables["nodes"].query("iteration == 1000 and strategy == 'alone'").risk
    assert [noisy["alone"].mean(), quiet["alone"].mean()] == pytest.approx(list(nodes.iloc[:2]))
    pairs = [("hastings", "hastings"), ("alone", "alone"), ("hastings", "alone")]
    assert_quotes(answer(study, "each_node"), [student(noisy[a], quiet[b]) for a, b in pairs])


def test_gains_and_ratios_to_theory(diffusion):
    topologies = {str(n): {"kind": "ring", "nodes": n} for n in (3, 5, 8, 12)}
    strategies = {"alone": {"kind": "noncooperative"}, "atc": ATC}
    study = diffusion(**SQUARES, seeds=FEW, topologies=topologies, strategies=strategies)
    cells = study.tables["summary"].set_index(["strategy", "topology"])
    risk = {key: finals(study, strategy=key[0], topology=key[1]) for key in cells.index}

    gains = {int(n): student(risk["alone", n], risk["atc", n]) for n in topologies}
    assert_quotes(answer(study, "gain"), [gains[12]])
    assert f"{span_of(gain / n for n, gain in gains.items())} times N" in answer(study, "gain")

    finite, limit = (
        {key: student(risk[key], predicted) for key, predicted in cells[theory].items()}
        for theory in ("theory_finite", "theory_asymptotic")
    )
    assert f"{span_of(finite.values())} times what the finite-time" in answer(study, "curves")
    assert f"{span_of(limit.values())} times what Theorem 1" in answer(study, "curves")

    furthest = max(list(limit["atc", n]) for n in topologies)
    assert_quotes(answer(study, "mixing"), [furthest, limit["atc", "3"]])

    best, *_, worst = sorted((risk["atc", n] for n in topologies), key=np.mean)
    assert_quotes(answer(study, "comparison"), [student(worst, best)])


def test_one_problem_against_another(diffusion):
    problems = {"far": {"heterogeneity": 10}, "near": {"heterogeneity": 0.1}}
    study = diffusion(**SQUARES, seeds=FEW, problems=problems, strategies={"atc": ATC})
    expected = student(finals(study, problem="far"), finals(study, problem="near"))
    assert_quotes(answer(study, "problems"), [expected])


def test_the_deviation_against_its_prediction(diffusion):
    constant = SQUARES | {"step": {"mu": 0.05, "decay": 0}}
    study = diffusion(**constant, seeds=FEW, strategies={"atc": ATC})
    expected = student(finals(study, "msd"), study.tables["curves"].msd_theory.iloc[-1])
    assert_quotes(answer(study, "steady_state"), [expected])


def test_bits_against_a_paired_bootstrap_by_scipy(diffusion):
    study = diffusion(**BITS, seeds=128)
    full, signs = (
        rows.pivot(index="seed", columns="iteration", values="risk")
        for _, rows in study.tables["replicates"].groupby("strategy", observed=True)
    )

    def bits(risks, per_message):
        curve = np.log(risks.mean(axis=0))
        level = np.log(BITS["target_risk"])
        last = np.flatnonzero(curve > level)[-1]
        crossing = np.interp(level, curve[[last + 1, last]], np.log(full.columns[[last + 1, last]]))
        return np.ceil(np.exp(crossing)) * per_message

    def ratio(seeds):
        return bits(full.to_numpy()[seeds], 4 * 32) / bits(signs.to_numpy()[seeds], 4 + 32)

    seeds = np.arange(128)
    ends = stats.bootstrap([seeds], ratio, n_resamples=2000, method="percentile", rng=0)
    expected = np.array([ratio(seeds), *ends.confidence_interval])
    assert_quotes(answer(study, "bits"), [expected], tolerance=0.015)

    cell = study.tables["summary"].iloc[0]
    assert (cell.bits_ratio, cell.bits_against) == (pytest.approx(expected[0]), "signs")
    claim = compute_claims([study]).query("claim == 'compression'").iloc[0]
    inverse = 1 / cell[["bits_ratio", "bits_ratio_high", "bits_ratio_low"]]
    assert [claim.measured, claim.low, claim.high] == pytest.approx(list(inverse))


def test_bits_have_no_upper_end_if_the_target_is_barely_reached(diffusion):
    target = 1.01 * diffusion(**BITS).tables["summary"].risk.max()
    cell = diffusion(**BITS | {"target_risk": target}).tables["summary"].iloc[0]
    assert cell.bits_ratio_low < cell.bits_ratio < cell.bits_ratio_high == np.inf


@pytest.mark.parametrize("seeds", [1, FEW])
def test_too_few_seeds_give_bits_no_interval_and_say_so(diffusion, seeds):
    assert "times as many (no interval)" in answer(diffusion(**BITS, seeds=seeds), "bits")


def test_a_ratio_of_timings_has_the_range_of_every_pair_of_runs(scaling_study):
    runs = scaling_study.tables["timings"].query("experiment == 'size' and n == 64")
    theirs, ours = (runs.seconds[runs.solver == name] for name in ("scikit-learn", "cholesky"))
    pairs = np.divide.outer(theirs.to_numpy(), ours.to_numpy())
    expected = [np.exp(np.log(pairs).mean()), pairs.min(), pairs.max()]
    assert_quotes(answer(scaling_study, "growth"), [expected])


def test_the_ratio_of_two_models_times_has_its_range_over_splits(run_study):
    models = {"a": {"kernel": {"gamma": 1}, "alpha": 1}, "b": {"kernel": {"gamma": 2}, "alpha": 1}}
    study = run_study("rls", {"data": {"dataset": "iris"}, "splits": 3, "models": models})
    a, b = (rows.seconds.to_numpy() for _, rows in study.tables["scores"].groupby("model"))
    sentence = sections([study])[0].findings[0].partition("Its fit")[2]
    assert_quotes(sentence, [pd.Series(b / a).agg(["median", "min", "max"])])
