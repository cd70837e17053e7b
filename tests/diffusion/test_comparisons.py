"""Fair comparisons: chosen steps, ends of rounds, costs, transients, levels and cautions."""

import numpy as np
import pandas as pd
import pytest
import ratebench
from ratebench.diffusion.engine import simulator
from ratebench.diffusion.engine.draws import Sampler
from ratebench.simd.arrays import LANES
from ratebench.studies.diffusion.spec import MAX_SEEDS

from . import plain

ATC = {"kind": "atc"}
SQUARES = {"loss": "least_squares", "dimension": 5}


def squares(strategies, **changes):
    return {
        "problem": SQUARES,
        "step": {"mu": 0.01, "decay": 0},
        "strategies": strategies,
        "topologies": {"t": {"kind": "complete", "nodes": 10}},
        "noise": {"n": {"variances": 1}},
    } | changes


def summary(study):
    return ratebench.run_study(study)["summary"].set_index("strategy")


def test_methods_are_compared_at_the_ends_of_their_rounds():
    strategies = {str(steps): ATC | {"local_steps": steps} for steps in (20, 21)}
    tables = ratebench.run_study(squares(strategies, target_risk=0.002, seeds=512))
    even, odd = tables["summary"].itertuples()
    assert (even.round_end, odd.round_end) == (1000, 987) and odd.risk > 2.5 * even.risk
    assert odd.baseline_ratio == pytest.approx(1, abs=0.1) and odd.tied_with_best
    assert odd.iterations_to_target == pytest.approx(even.iterations_to_target, abs=42)
    assert odd.iterations_to_target % 21 == 0
    assert "last round at iteration 987" in tables["notes"].note.str.cat()
    assert odd.risk_round_end == summary(squares(strategies, iterations=987, seeds=512)).risk["21"]


def test_messages_and_bits_are_those_of_the_papers():
    def choco(**compression):
        return {"kind": "choco", "gamma": 0.1, "compression": compression}

    server = {"local_steps": 10, "clients": 3}
    expected = {  # messages in 100 iterations, and the bits of each
        "atc": (ATC, 9000, 32 * 5),
        "top": (choco(kind="top_k", k=2), 9000, 2 * (32 + 3)),
        "random": (choco(kind="random_k", k=1), 9000, 32 + 3),
        "qsgd": (choco(kind="qsgd", levels=4), 9000, 32 + 5 * (1 + 3)),
        "sign": (choco(kind="sign"), 9000, 32 + 5),
        "none": (choco(kind="none"), 9000, 32 * 5),
        "fedavg": ({"kind": "fedavg"} | server, 10 * 2 * 3, 32 * 5),
        "scaffold": ({"kind": "scaffold"} | server, 10 * 4 * 3, 32 * 5),
    }
    study = squares({k: v[0] for k, v in expected.items()}, iterations=100, target_risk=0.05)
    tables = ratebench.run_study(study)
    last, costs = tables["curves"].query("iteration == 100"), tables["summary"]
    messages, bits = np.array([each[1:] for each in expected.values()]).T
    np.testing.assert_allclose(last[["messages", "bits"]].T, [messages, messages * bits])
    assert costs.bits_to_target.notna().all()
    np.testing.assert_allclose(costs.bits_to_target, costs.messages_to_target * bits)


def test_a_changing_graph_sends_one_message_for_each_node():
    kinds = ("one_peer_exponential", "random_matching")
    topologies = {kind: {"kind": kind, "nodes": 16} for kind in kinds}
    curves = ratebench.simulate(squares({"s": ATC}, topologies=topologies, iterations=10))
    assert (curves.messages == 16 * curves.iteration).all()


def test_a_tuned_step_is_the_theorys_best_in_each_setting():
    problems = {"mild": {"heterogeneity": 0.01}, "harsh": {"heterogeneity": 100}}
    study = squares({"s": ATC}, problems=problems, iterations=300, seeds=1)
    study["topologies"] = {"t": {"kind": "ring", "nodes": 10}}
    tuned = summary(study | {"step": {"mu": "tuned", "decay": 0}})
    steps = {str(mu): ATC | {"step": {"mu": mu, "decay": 0}} for mu in np.geomspace(1e-4, 0.1, 60)}
    best = summary(study | {"strategies": steps}).groupby("problem").theory_finite.min()
    assert set(tuned.mu_chosen_by) == {"theory"} and set(tuned.mu_at_end) == {""}
    assert tuned.mu.iloc[0] > 2 * tuned.mu.iloc[1]
    np.testing.assert_allclose(tuned.theory_finite, best[tuned.problem], rtol=0.02)


def test_without_exact_theory_a_step_is_chosen_on_other_seeds(monkeypatch):
    blocks = []

    def spy(problem, seed, block, noisy):
        blocks.append(block)
        return Sampler(problem, seed, block, noisy)

    monkeypatch.setattr(simulator, "Sampler", spy)
    study = plain.small(ATC, step={"mu": [0.001, 0.1, 3], "decay": 0}, iterations=100)
    chosen = ratebench.run_study(study)
    *held_out, reported = blocks
    assert reported == 0 and min(held_out) * LANES >= MAX_SEEDS
    assert chosen["summary"].mu_chosen_by[0] == "held-out seeds"
    best = chosen["steps"].mu[chosen["steps"].risk.idxmin()]
    fixed = summary(study | {"step": {"mu": best, "decay": 0}})
    assert chosen["summary"].risk[0] == fixed.risk["s"]


@pytest.mark.parametrize(("steps", "end"), [([1e-5, 1e-4], "high"), ([0.1, 0.2], "low")])
def test_a_best_step_at_the_end_of_its_list_is_reported(steps, end):
    tables = ratebench.run_study(squares({"s": ATC}, step={"mu": steps, "decay": 0}, seeds=1))
    assert tables["summary"].mu_at_end[0] == end
    assert f"the {end}est that was tried" in tables["notes"].note.str.cat()


def test_the_transient_ends_where_the_ratio_to_the_centre_falls_for_good():
    study = squares({"s": ATC, "centre": {"kind": "centralized"}}, iterations=5000, seeds=128)
    study |= {"step": {"mu": 2, "offset": 30}, "topologies": {"t": {"kind": "ring", "nodes": 24}}}
    tables = ratebench.run_study(study | {"problem": SQUARES | {"heterogeneity": 1}})
    cell = tables["summary"].iloc[0]
    for column, time in (("risk", "transient_time"), ("theory_finite", "transient_time_theory")):
        risks = tables["curves"].pivot(index="iteration", columns="strategy", values=column)
        last_above = risks.index[risks.s > 2 * risks.centre].max()
        assert last_above < cell[time] <= risks.index[risks.index > last_above].min()
    assert cell.transient_time_low < cell.transient_time < cell.transient_time_high
    assert cell.risk_of_mean < cell.risk and cell.transient_against == "centre"


def test_the_steady_deviation_is_that_of_an_lms_filter():
    # One node: MSD = (μσ²M + M·q/μ·(1 − 2μ + μ²(M + 2)))/(2 − μ(M + 2)), with drift q.
    study = squares({"s": {"kind": "noncooperative"}}, iterations=2000)
    found = summary(study | {"problems": {"fixed": {}, "moving": {"drift": 1e-4}}})
    msd = (0.05 + 500 * np.array([0, 1e-4]) * (1 - 0.02 + 0.0007)) / (2 - 0.07)
    np.testing.assert_allclose(found.steady_msd_db_theory, 10 * np.log10(msd), atol=1e-3)
    np.testing.assert_allclose(found.steady_msd_db, 10 * np.log10(msd), atol=0.3)
    np.testing.assert_allclose(found.steady_msd_db_asymptotic, 10 * np.log10([0.025, 0.05]))
    assert summary(study | {"iterations": 100}).steady_msd_db.isna().all()


def test_a_users_checkpoints_add_rows_and_change_nothing_else():
    usual, more = (ratebench.run_study(squares({"s": ATC}, checkpoints=c)) for c in ([], [750]))
    added = more["curves"].iteration == 750
    assert (
        more["curves"].risk[added].item() == summary(squares({"s": ATC}, iterations=750)).risk["s"]
    )
    pd.testing.assert_frame_equal(more["curves"][~added].reset_index(drop=True), usual["curves"])
    pd.testing.assert_frame_equal(more["rates"], usual["rates"])


def test_weights_tuned_for_a_lossy_network_beat_those_tuned_for_a_reliable_one(tmp_path):
    study = squares({"s": ATC | {"weights": "tuned"}}, iterations=200, seeds=1)
    study |= {"topologies": {"t": {"kind": "ring", "nodes": 5}}, "step": {"mu": 0.05, "decay": 0}}
    study |= {"noise": {"n": {"variances": plain.VARIANCES}}}
    ratebench.run_study(study)["matrix-s-t-n"].to_csv(path := tmp_path / "A.csv", index=False)
    study["strategies"]["reliable"] = ATC | {"weights": {"path": path}}
    risk = summary(study | {"links": {"l": {"loss": 0.5, "noise": 0.01}}}).theory_finite
    assert risk.s < 0.9 * risk.reliable


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strategies": {"s": {"kind": "fedavg", "clients": 11}}}, "^strategies.s.clients: .*10"),
        (
            {
                "strategies": {
                    "s": {"kind": "choco", "gamma": 1, "compression": {"kind": "top_k", "k": 6}}
                }
            },
            "^strategies.s.compression.k: .*dimension is 5",
        ),
        ({"problems": {"p": {"heterogenity": 1}}}, "^problems.p.heterogenity: .*'heterogeneity'"),
        ({"problems": {"p": {"truth": [[1] * 5] * 3}}}, "^problems.p.truth: has 3 lists"),
        ({"problem": {"drift": 1}}, "^problem.drift: .*least_squares"),
        ({"problem": {"loss": "softmax"}}, "^problem.loss: .*`data`"),
        ({"problem": {"heterogeneity": 1e4}}, "^problem.heterogeneity: .*bounded"),
        ({"checkpoints": [2000]}, "^checkpoints: 2,000 lies past"),
        ({"topologies": {"t": {"kind": "one_peer_exponential", "nodes": 6}}}, "power of two"),
        ({"topologies": {"t": {"kind": "sequence", "graphs": [[[0, 1]], [[2, 3]]]}}}, "connect"),
    ],
)
def test_bad_input_names_its_key(changes, message):
    with pytest.raises(ratebench.InputError, match=message):
        ratebench.simulate(squares({"s": ATC}) | changes)
