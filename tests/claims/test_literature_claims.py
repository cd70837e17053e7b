"""The claims on compression, uneven data, graphs and drift hold where they should, and can fail."""

from functools import cache

import numpy as np
import pytest
import ratebench
from ratebench.config_file import read_config
from ratebench.report.inputs import StudyTables
from ratebench.studies.findings import compute_claims

SQUARES = {"loss": "least_squares", "dimension": 4}
UNEVEN = {
    "problem": SQUARES | {"heterogeneity": 10, "batch": 8},
    "step": {"mu": "tuned", "decay": 0},
}
SERVER = {"local_steps": 5, "clients": 4}
FEDAVG, LATE = {"kind": "fedavg"}, SERVER | {"stragglers": 0.75}
COMMON = {
    "problem": SQUARES,
    "step": {"mu": 2, "offset": 30},
    "topologies": {"a": {"kind": "ring", "nodes": 16}},
    "noise": {"n": {"variances": 1}},
}
STUDIES = {
    "tracking": {
        "problem": SQUARES | {"drift": 1e-6},
        "step": {"mu": 0.005, "decay": 0},
        "iterations": 4000,
        "strategies": {"x": {"kind": "centralized"}},
    },
    "compression": {
        "target_risk": 0.002,
        "strategies": {
            "y": {"kind": "atc"},
            "x": {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}},
        },
    },
    "bias_correction": UNEVEN | {"strategies": {"y": {"kind": "atc"}, "x": {"kind": "extra"}}},
    "exponential_graphs": {
        "problem": SQUARES | {"heterogeneity": 1},
        "strategies": {"y": {"kind": "centralized"}, "x": {"kind": "atc"}},
        "topologies": COMMON["topologies"] | {"b": {"kind": "one_peer_exponential", "nodes": 16}},
    },
    "client_drift": UNEVEN
    | {"strategies": {"y": {"kind": "fedavg"} | SERVER, "x": {"kind": "scaffold"} | SERVER}},
    "stragglers": UNEVEN
    | {
        "step": {"mu": 0.02, "decay": 0},
        "iterations": 200,
        "strategies": {"y": FEDAVG | LATE, "x": {"kind": "fedprox", "proximal": 0} | LATE},
    },
}


@cache
def tables_of(claim):
    return ratebench.run_study(COMMON | STUDIES[claim])


def verdict(claim, tables):
    claims = compute_claims([StudyTables("mine", "diffusion", {}, tables)])
    return claims.verdict[claims.claim == claim].item()


@pytest.mark.parametrize("claim", STUDIES)
def test_it_is_confirmed_where_it_holds(claim):
    assert verdict(claim, tables_of(claim)) == "confirmed"


@pytest.mark.parametrize(
    ("claim", "table", "rows", "columns", "factor"),
    [
        ("tracking", "summary", "strategy == 'x'", "steady_msd_db_asymptotic", 1.1),
        ("compression", "summary", "strategy == 'y'", "bits_(to_target|ratio)", 0.01),
        ("bias_correction", "replicates", "strategy == 'x'", "risk", 1000),
        ("exponential_graphs", "summary", "topology == 'b'", "transient_time", 1000),
        ("client_drift", "replicates", "strategy == 'x'", "risk", 1000),
        ("stragglers", "replicates", "strategy == 'x'", "risk", 1000),
    ],
)
def test_a_contrary_measurement_refutes_it(claim, table, rows, columns, factor):
    changed = tables_of(claim)[table].copy()
    for column in changed.filter(regex=f"^{columns}"):
        changed[column] = changed[column] * np.where(changed.eval(rows), factor, 1)
    assert verdict(claim, tables_of(claim) | {table: changed}) == "refuted"


def test_compression_that_never_reaches_the_target_is_refuted_by_the_bits_that_it_has_spent():
    study = COMMON | STUDIES["compression"] | {"iterations": 3000}
    study["strategies"] = study["strategies"] | {"x": study["strategies"]["x"] | {"gamma": 1e-6}}
    tables = ratebench.run_study(study | {"problem": SQUARES | {"heterogeneity": 0.1}})
    assert np.isnan(tables["summary"].bits_to_target[1])
    assert verdict("compression", tables) == "refuted"


@pytest.mark.parametrize("claim", ["bias_correction", "client_drift"])
def test_nearly_even_data_are_outside_the_regime(claim):
    even = {"problem": SQUARES | {"heterogeneity": 1e-3}, "iterations": 100}
    assert verdict(claim, ratebench.run_study(COMMON | STUDIES[claim] | even)) == "outside regime"


def test_stragglers_is_refuted_by_a_pull_that_stalls_fedprox_and_needs_uneven_clients():
    study = COMMON | STUDIES["stragglers"]
    stalled = study["strategies"] | {"x": study["strategies"]["x"] | {"proximal": 50}}
    early = {"strategies": stalled, "step": {"mu": 0.02, "decay": 0}, "iterations": 20}
    early["problem"] = SQUARES | {"heterogeneity": 0.1, "batch": 8}
    assert verdict("stragglers", ratebench.run_study(study | early)) == "refuted"
    even = ratebench.run_study(study | {"problem": SQUARES})
    assert verdict("stragglers", even) == "outside regime"


@pytest.mark.parametrize(
    ("claim", "strategy", "column", "value"),
    [
        ("client_drift", "x", "kind", "proxskip"),
        ("client_drift", "y", "server", "adam"),
        ("client_drift", "y", "stragglers", 0.5),
        ("client_drift", "y", "local_epochs", 1),
        ("stragglers", "y", "stragglers", 0.5),
        ("stragglers", "y", "server", "momentum"),
        ("stragglers", "y", "kind", "scaffold"),
        ("bias_correction", "y", "iteration", 500),
    ],
)
def test_unlike_strategies_are_not_paired(claim, strategy, column, value):
    summary = tables_of(claim)["summary"].copy()
    summary.loc[summary.strategy == strategy, column] = value
    study = StudyTables("mine", "diffusion", {}, tables_of(claim) | {"summary": summary})
    assert claim not in set(compute_claims([study]).claim)


@pytest.mark.slow
def test_the_published_experiment_with_stragglers_gives_a_case_for_each_fedprox(repository):
    study = read_config(repository / "config/literature.yaml")["diffusion"]["stragglers"]
    tables = ratebench.run_study(study | {"rounds": 5, "seeds": 2})
    risk, claims = tables["summary"].risk, tables["claims"]
    assert list(claims.claim) == ["stragglers"] * 2
    assert list(claims.measured) == pytest.approx(list(risk[1:] / risk[0]))
