"""A study can say which claims it is meant to test."""

from dataclasses import replace

import pytest
from ratebench import InputError
from ratebench.report import overview
from ratebench.spec import parse
from ratebench.studies.findings import compute_claims, sections
from ratebench.studies.registry import KINDS

SINE = {"data": {"dataset": "sine", "rows": 32}, "kernel": {"gamma": 8}, "alpha": 1e-3}


def meant_for(study, claims):
    return replace(study, config=study.config | {"claims": claims})


def test_a_study_is_judged_on_its_claims_alone_and_as_it_would_be_without_the_key(diffusion):
    every = compute_claims([study := diffusion()])
    kept = every.query("claim in ['rate', 'finite_time']").reset_index(drop=True)
    assert 0 < len(kept) < len(every)
    study = meant_for(study, ["finite_time", "rate"])
    assert compute_claims([study]).equals(kept)
    assert "tests only the claims `finite_time` and `rate`." in sections([study])[-1].notes[0]
    assert not any("meant to test" in line for line in overview.warnings([study], kept))


def test_a_study_that_tests_no_claim_says_so(run_study):
    study = run_study("rls", SINE | {"claims": []})
    assert compute_claims([study]).empty
    assert len(compute_claims([meant_for(study, None)])) == 1
    assert sections([study])[-1].notes[0] == "This study tests no claim."


def test_a_claim_that_the_study_cannot_test_is_named(diffusion):
    study = meant_for(diffusion(), ["rate", "compression"])
    warning = overview.warnings([study], compute_claims([study]))[-1]
    assert "is meant to test `compression`, but" in warning


def test_a_study_that_repeats_another_is_told_so(diffusion):
    studies = [diffusion(), replace(meant_for(diffusion(), ["rate"]), label="again")]
    warning = overview.warnings(studies, compute_claims(studies))[-1]
    assert "meant to test `rate`, but" in warning
    assert warning.endswith("repeats an earlier study's runs.")


def test_the_claims_change_no_cell():
    kind = KINDS["rls"]
    first, second = (kind.study(parse(kind.spec, SINE | c), 0) for c in ({}, {"claims": "rls_fit"}))
    assert first.keys == second.keys


@pytest.mark.parametrize(("name", "remedy"), [("rls_sped", "'rls_speedup'"), ("rate", "rls_exact")])
def test_a_claim_that_the_kind_of_study_lacks_is_refused(name, remedy):
    with pytest.raises(InputError, match=remedy):
        parse(KINDS["scaling"].spec, {"claims": [name]})
