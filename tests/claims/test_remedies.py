"""A case outside its regime names its cause, and doing what it says brings it inside."""

import copy
import re
import unicodedata

import numpy as np
import pytest
import ratebench
from ratebench.report.inputs import StudyTables
from ratebench.spec import parse
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy
from ratebench.studies.findings import compute_claims

STUDY = {
    "problem": {"loss": "least_squares", "dimension": 4},
    "seeds": 16,
    "strategies": {"peers": {"kind": "atc"}},
    "topologies": {"ring": {"kind": "ring", "nodes": 10}},
    "noise": {"flat": {"variances": 1}},
}
UNEVEN = {"noise": {"uneven": {"variances": [30] + [1] * 9}}}
SHORT = {"step": {"mu": 6, "offset": 30}, "iterations": 300}
APART = {"problem": STUDY["problem"] | {"heterogeneity": 1, "batch": 8}}
CENTRE = {"strategies": {"centre": {"kind": "centralized"}}}


def constant(mu, iterations):
    return {"step": {"mu": mu, "decay": 0}, "iterations": iterations}


def case(study, claim):
    return ratebench.run_study(study)["claims"].set_index("claim").loc[claim]


def followed(study, note):
    study = copy.deepcopy(study)
    if step := re.search(r"give (.*) a `step.mu` of ([^ ,]+?)(?:,|\.$)", note):
        mu = unicodedata.normalize("NFKC", re.sub("×?10(?=⁻)", "e", step[2])).replace("−", "-")
        for label in re.findall("'(.*?)'", step[1]):
            study["strategies"][label]["step"] = {"mu": float(re.sub("^e", "1e", mu))}
    if length := re.search(r"([\d,]+) `iterations`", note):
        study["iterations"] = int(length[1].replace(",", ""))
    return study


@pytest.mark.parametrize(
    ("changes", "claim", "cause"),
    [
        (constant(0.02, 2000), "steady_state", "too large for the formula"),
        (constant(0.1, 300), "other_steps", "too large for the formula"),
        (constant(0.1, 1000) | CENTRE, "steady_state", "too large for the formula"),
        (constant(0.002, 300), "other_steps", "ends before the limit"),
        (constant(0.02, 1000) | UNEVEN, "noisy_nodes", "keeps these nodes apart"),
        (constant(0.02, 300) | APART, "noisy_nodes", "keeps these nodes apart"),
        (SHORT, "theorem_1", "ends before the limit"),
        ({"step": {"mu": 2}, "iterations": 1000}, "rate", "still shapes"),
        ({"step": {"mu": 0.3}, "iterations": 5000} | CENTRE, "theorem_1", "give 'centre' a"),
    ],
)
def test_following_a_remedy_works(changes, claim, cause):
    before = case(STUDY | changes, claim)
    assert before.verdict == "outside regime" and cause in before.note
    assert case(followed(STUDY | changes, before.note), claim).verdict in (
        "confirmed",
        "inconclusive",
    )


def test_a_very_long_run_has_its_iterations_right():
    tables = ratebench.run_study(STUDY | SHORT)
    long = tables["summary"].assign(iteration=300_000_000, theorem_holds_from=np.nan)
    claims = compute_claims([StudyTables("s", "diffusion", {}, tables | {"summary": long})])
    note = claims.note[claims.claim == "theorem_1"].item()
    assert "3,000,000,000 `iterations`, which is more than a study may have" in note
    subjects = (each.query("claim == 'finite_time'").subject for each in (claims, tables["claims"]))
    assert next(subjects).item() == next(subjects).item()


def test_a_long_remedy_says_how_long_it_takes():
    study = STUDY | SHORT | {"seeds": 64}
    tables = ratebench.run_study(study)
    slow = tables["summary"].assign(theorem_holds_from=2.8e8)
    claims = compute_claims([StudyTables("s", "diffusion", {}, tables | {"summary": slow})])
    note = claims.note[claims.claim == "theorem_1"].item()
    hours = re.search(r"560,000,000 `iterations` \(roughly (\d+) hours on one core\)", note)
    checked = DiffusionStudy(parse(DiffusionSpec, followed(study, note)), 0).estimate
    assert int(hours[1]) == pytest.approx(checked.cpu_seconds / 3600, abs=0.6)
