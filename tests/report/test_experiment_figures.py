"""The figures of bits, problems, steps and transients draw and say what their tables hold."""

import numpy as np
import pytest
from ratebench.report.figures.export import lay_out
from ratebench.report.words import named, number
from ratebench.studies.findings import sections

ATC = {"kind": "atc"}
SQUARES = {"problem": {"loss": "least_squares", "dimension": 4}, "noise": {"n": {"variances": 1}}}
DECAYING = SQUARES | {"step": {"mu": 2, "offset": 30}}
UNEVEN = {"problem": SQUARES["problem"] | {"heterogeneity": 1}}


def chart_of(study, name):
    section = sections([study])[-1]
    return next(each for each in [*section.charts, *section.folded_charts] if each.name == name)


def points_of(chart):
    return np.vstack([line.get_xydata() for line in lay_out(chart)[1][0].axes[0].lines])


def assert_drawn(chart, x, y):
    drawn = points_of(chart)
    for point in zip(x, y, strict=True):
        assert np.isclose(drawn, point, rtol=1e-9, atol=0).all(axis=1).any()


def test_bits(diffusion):
    signs = {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}}
    study = diffusion(**DECAYING, target_risk=0.005, strategies={"full": ATC, "signs": signs})
    chart, bits = chart_of(study, "bits"), study.tables["summary"].bits_to_target
    assert chart.answer.startswith(f"{named('signs')} reaches a risk of 0.00500 on the fewest bits")
    assert f"bits, {number(bits[1])}." in chart.answer
    assert f"with {number(bits[0] / bits[1])} times as many (95% interval" in chart.answer
    last = study.tables["curves"].query("iteration == 1000")
    assert list(last.bits) == [1000 * 16 * 4 * 32, 1000 * 16 * (4 + 32)]
    assert_drawn(chart, last.bits, last.risk)


def test_problems_are_ordered_by_their_heterogeneity(diffusion):
    problems = {"far": {"heterogeneity": 10}, "near": {"heterogeneity": 0.1}}
    study = diffusion(**DECAYING, problems=problems, strategies={"atc": ATC})
    chart, risk = chart_of(study, "problems"), study.tables["summary"].risk
    assert chart.answer.startswith(f"From {named('near')} to {named('far')}")
    assert f"multiplied by {number(risk[0] / risk[1])}" in chart.answer
    assert_drawn(chart, [10, 0.1], risk)


@pytest.mark.parametrize(
    ("steps", "remark"), [([1e-5, 1e-4, 1e-3], "In 1 of 1 case"), ([1e-4, 5e-3, 0.1], "None")]
)
def test_the_search_says_when_its_best_step_is_the_last(diffusion, steps, remark):
    study = diffusion(**SQUARES, step={"mu": steps, "decay": 0}, strategies={"atc": ATC})
    chart = chart_of(study, "steps")
    assert remark in chart.answer
    assert_drawn(chart, steps, study.tables["steps"].risk)


def test_steady_levels(diffusion):
    steps = [0.02, 0.04, 0.08]
    strategies = {str(mu): ATC | {"step": {"mu": mu, "decay": 0}} for mu in steps}
    study = diffusion(**SQUARES, strategies=strategies)
    chart, levels = chart_of(study, "steady_msd"), study.tables["summary"].steady_msd_db
    assert f"(μ = 0.02) settles lowest, at {number(levels[0])} dB" in chart.answer
    assert_drawn(chart, steps, levels)


def test_transients(diffusion):
    topologies = {kind: {"kind": kind, "nodes": 16} for kind in ("ring", "exponential")}
    strategies = {"atc": ATC, "centre": {"kind": "centralized"}}
    study = diffusion(**DECAYING | UNEVEN, topologies=topologies, strategies=strategies)
    chart, cells = chart_of(study, "transient"), study.tables["summary"]
    own, centre = (cells[cells.strategy == name].set_index("topology") for name in strategies)
    assert (
        f"{named('ring')}, {named('atc')} takes {own.transient_time.ring:.0f} iter" in chart.answer
    )
    assert_drawn(chart, [1000, 1000], own.risk / centre.risk)
