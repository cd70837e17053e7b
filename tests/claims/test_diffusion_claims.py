"""Every verdict on diffusion can be confirmed, refuted and withheld."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from ratebench.report.inputs import StudyTables
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.tables import read_tables, write_tables
from ratebench.spec import parse
from ratebench.studies.diffusion.claim_names import ClaimName
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy
from ratebench.studies.findings import compute_claims

from .test_literature_claims import STUDIES

# No label says what its setting is.
CONFIG = {
    "problem": {
        "truth": [0.1, 0.0, 0.0, 0.1],
        "regularization": 2,
        "features": {"kind": "gaussian"},
    },
    "step": {"mu": 0.5},
    "iterations": 2500,
    "seeds": 512,
    "strategies": {
        "a": {"kind": "noncooperative"},
        "b": {"kind": "centralized"},
        "c": {"kind": "atc"},
        "d": {"kind": "atc", "weights": "hastings"},
        "e": {"kind": "consensus"},
        "f": {"kind": "atc", "weights": "tuned"},
        "g": {"kind": "atc", "weights": "adaptive"},
        "h": {"kind": "atc", "step": {"mu": 0.1}},
        "i": {"kind": "atc", "step": {"mu": 0.004, "decay": 0}},
    },
    "topologies": {"1": {"kind": "complete", "nodes": 4}, "2": {"kind": "ring", "nodes": 4}},
    "noise": {"NA": {"variances": [6, 1, 1, 1]}},
}


def run(folder, **changes):
    study, store = DiffusionStudy(parse(DiffusionSpec, CONFIG | changes), 0), MemoryStore()
    study.compute(store)
    write_tables(folder / "tables", study.tabulate(store))
    return StudyTables("mine", "diffusion", {}, read_tables(folder / "tables"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("claims"))


def verdicts(tables):
    return compute_claims([tables]).groupby("claim").verdict.agg(set)


def test_true_claims_are_confirmed_whatever_the_labels(results):
    found = verdicts(results)
    assert set(found.index) == set(get_args(ClaimName)) - set(STUDIES)
    assert all("confirmed" in each and "refuted" not in each for each in found)


def test_predicted_gains_are_n_and_the_ratio_of_the_means(results):
    predicted = compute_claims([results]).groupby("claim").predicted.first()
    power = results.tables["noise"].noise_power[:4]
    assert predicted["n_fold_gain"] == 4
    assert predicted["hastings_gain"] == pytest.approx(power.mean() * (1 / power).mean())


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize(
    ("table", "column", "claims"),
    [
        ("summary", "theory_asymptotic", ["theorem_1", "other_steps"]),
        ("summary", "steady_msd_db_asymptotic", ["steady_state"]),
        ("curves", "theory_finite", ["finite_time"]),
        ("rates", "slope_theory", ["rate", "step_regimes"]),
    ],
)
@pytest.mark.slow
def test_a_prediction_wrong_by_a_factor_of_two_is_refuted(results, table, column, claims, factor):
    wrong = results.tables[table].assign(**{column: results.tables[table][column] * factor})
    found = verdicts(replace(results, tables=results.tables | {table: wrong}))
    for claim in claims:
        assert found[claim] - {"outside regime"} == {"refuted"}


@pytest.mark.parametrize(
    ("claim", "rows", "column", "factor"),
    [
        ("n_fold_gain", "strategy == 'a'", "risk", 2),
        ("matches_centralized", "strategy == 'c'", "risk", 2),
        ("hastings_gain", "strategy == 'd'", "risk", 2),
        ("noisy_nodes", "seed >= 0", "risk_noisiest", 2),
        ("any_topology", "topology == '2'", "risk", 2),
        ("atc_best", "strategy == 'c'", "risk", 2),
        ("tuned_weights", "strategy == 'f'", "risk", 2),
        ("adaptive_weights", "strategy == 'g'", "risk", 2),
        ("markov_bound", "seed >= 0", "risk_noisiest", 20),
    ],
)
def test_a_measurement_that_contradicts_a_claim_refutes_it(results, claim, rows, column, factor):
    replicates = results.tables["replicates"].copy()
    replicates[column] *= np.where(replicates.eval(rows), factor, 1)
    found = verdicts(replace(results, tables=results.tables | {"replicates": replicates}))
    assert found[claim] - {"outside regime"} == {"refuted"}


@pytest.mark.parametrize("seeds", [1, 4])
def test_too_few_seeds_are_inconclusive(tmp_path, seeds):
    strategies = {label: CONFIG["strategies"][label] for label in "abcde"}
    found = verdicts(run(tmp_path, seeds=seeds, strategies=strategies))
    assert set.union(*found) - {"outside regime"} == {"inconclusive"}


def test_a_limit_not_yet_reached_is_outside_the_regime_and_not_refuted(tmp_path):
    slow_ring = {"topologies": {"t": {"kind": "ring", "nodes": 40}}, "noise": {"n": {}}}
    strategies = {label: CONFIG["strategies"][label] for label in "abc"}
    tables = run(
        tmp_path, strategies=strategies, step={"mu": 4}, iterations=300, seeds=64, **slow_ring
    )
    finding = compute_claims([tables]).set_index("claim").loc["matches_centralized"]
    assert finding.low > 2 and finding.verdict == "outside regime"


SQUARES = {"loss": "least_squares", "truth": [3, 3]}
PEERS = {kind: {"kind": kind} for kind in ("noncooperative", "atc", "cta", "consensus")}


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"step": {"mu": 0.6}, "iterations": 5000}, id="a far start, 2λμ near one"),
        pytest.param({"step": {"mu": 0.48, "decay": 0}}, id="near instability"),
        pytest.param(
            {"step": {"mu": 0.1, "decay": 0}, "noise": {"n": {"variances": 0}}}, id="rounding"
        ),
        pytest.param(
            {"problem": SQUARES | {"truth": [0, 0]}, "noise": {"n": {"variances": 0}}}, id="no risk"
        ),
        pytest.param(
            {
                "step": {"mu": 0.5, "offset": 10, "decay": 0.6},
                "strategies": {
                    "late": {"kind": "atc", "average_from": 2000},
                    "early": {"kind": "cta", "average_from": 200},
                },
            },
            id="unlike averages",
        ),
    ],
)
def test_a_true_claim_is_not_refuted_where_it_cannot_show(tmp_path, changes):
    ring = {"topologies": {"t": {"kind": "ring", "nodes": 8}}, "noise": {"n": {}}, "seeds": 128}
    tables = run(tmp_path, **{"problem": SQUARES, "strategies": PEERS} | ring | changes)
    assert "refuted" not in set.union(*verdicts(tables))


def test_a_run_that_falls_to_rounding_error_is_told_when_to_stop(tmp_path):
    exact = {"step": {"mu": 0.1, "decay": 0}, "noise": {"n": {"variances": 0}}, "seeds": 16}
    changes = {"problem": SQUARES, "strategies": PEERS} | exact

    def advice(iterations):
        claims = compute_claims([run(tmp_path / str(iterations), **changes, iterations=iterations)])
        return claims.note.str.extract(r"rounding error; lower `iterations` to (\d+)")[0].dropna()

    stop = advice(2500).astype(int).min()
    assert advice(stop).empty
    assert not advice(2 * stop).empty
