import pandas as pd
import pytest
from ratebench.report.latex import tabular
from ratebench.report.overview import claims_table, summarise, tally
from ratebench.studies.findings import compute_claims


def claims(**verdicts):
    rows = [(claim, each, n) for claim, all_ in verdicts.items() for n, each in enumerate(all_)]
    return pd.DataFrame(rows, columns=["claim", "verdict", "measured"]).assign(statement="So.")


@pytest.mark.parametrize(
    ("verdicts", "overall", "shown"),
    [
        (["confirmed"] * 50 + ["refuted"], "mixed", 50),
        (["inconclusive", "refuted"], "refuted", 1),
        (["outside regime", "inconclusive", "confirmed"], "confirmed in 1 of 2", 2),
        (["outside regime", "confirmed"], "confirmed", 1),
        (["outside regime", "inconclusive"], "inconclusive", 1),
        (["outside regime"], "outside regime", 0),
    ],
)
def test_a_verdict_counts_the_cases_in_regime_and_hides_none_of_them(verdicts, overall, shown):
    (summary,) = summarise(cases := claims(rate=verdicts))
    assert (summary.in_words, summary.first.measured) == (overall, shown)
    assert len(summary.outside) == verdicts.count("outside regime")
    assert f"So. & {overall} & {len(summary.cases)} &" in tabular(claims_table([summary], cases))


def test_the_tally_counts_claims_not_cases():
    cases = claims(a=["confirmed"] * 9, b=["refuted"], c=["confirmed", "inconclusive"])
    assert tally(summarise(cases)) == {"confirmed": 1, "partly confirmed": 1, "refuted": 1}


def test_cases_are_counted_once_and_those_outside_their_regime_name_a_key(diffusion):
    graphs = {name: {"kind": name, "nodes": 8} for name in ("ring", "path")}
    found = compute_claims([diffusion(topologies=graphs, iterations=200)])
    assert (found.subject.str.startswith("final risk of alone")).sum() == 1
    assert (found.subject.str.startswith("final risk of hastings")).sum() == 2
    outside = found.note[found.verdict == "outside regime"]
    assert len(outside) and outside.str.contains("`").all()
