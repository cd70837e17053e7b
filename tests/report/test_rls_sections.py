"""What the section of an `rls` study says of ties."""

import pytest
from ratebench.report.words import unmarked
from ratebench.studies.rls.report import benchmark
from ratebench.studies.rls.report.section import section


@pytest.mark.parametrize("dataset", ["iris", "diabetes"])
def test_two_solvers_of_one_problem_tie(run_study, dataset):
    same = {"kernel": {"gamma": 0.1}, "alpha": 1}
    models = {"direct": same, "iterative": same | {"solver": "cg"}}
    settings = {"data": {"dataset": dataset, "rows": 100}, "splits": 3, "models": models}
    studies = [run_study("rls", settings, label) for label in "ab"]
    assert studies[0].tables["differences"].loc[0, ["wins", "ties", "losses"]].tolist() == [0, 3, 0]
    said = unmarked(section(studies[0]).headline)
    assert "direct and iterative tie for the best" in said
    assert "no clear difference" in section(studies[0]).findings[0]
    assert benchmark.section(studies)[0].headline.startswith("Models tie for the best")
