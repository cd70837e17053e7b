"""Budgets, and the search for what a study compares."""

from itertools import product

import numpy as np
import pytest
import ratebench
import yaml
from ratebench.diffusion.spec import BUILT_IN
from ratebench.errors import InputError
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.diffusion.search import climb, ladders
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy

ATC = {"kind": "atc"}
SIGNS = {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}}
TUNED = {"mu": "tuned", "decay": 0}
ROUND = 12 * 32 * 4
"""The bits of one exchange: twelve messages of four numbers."""


def study(strategies, **changes):
    return {
        "problem": {
            "loss": "least_squares",
            "dimension": 4,
            "heterogeneity": 0.1,
            "truth": [1] * 4,
        },
        "step": {"mu": 0.02, "decay": 0},
        "iterations": 300,
        "seeds": 16,
        "strategies": strategies,
        "topologies": {"t": {"kind": "ring", "nodes": 6}},
        "noise": {"n": {"variances": 1}},
    } | changes


def summary(*arguments, **changes):
    return ratebench.run_study(study(*arguments, **changes))["summary"].set_index("strategy")


def test_each_strategy_ends_with_the_last_round_within_its_first_limit():
    strategies = {
        "plain": ATC,
        "local": ATC | {"local_steps": 3},
        "long": ATC | {"local_steps": 40},
        "twice": {"kind": "gradient_tracking"},
        "signs": SIGNS,
        "alone": {"kind": "noncooperative"},
    }
    budget = {"bits": 20.5 * ROUND, "rounds": 50}
    found = summary(strategies, budget=budget)
    assert list(found.iteration) == [20, 60, 280, 10, 50, 300]
    assert list(found.limit) == ["bits", "bits", "iterations", "bits", "rounds", "iterations"]
    assert list(found.bits) == [20 * ROUND, 20 * ROUND, 7 * ROUND, 20 * ROUND, 50 * 12 * 36, 0]
    assert list(found.messages) == [240, 240, 84, 240, 600, 0]
    ended = {
        label: summary({label: each}, iterations=found.iteration[label]).iloc[0]
        for label, each in strategies.items()
    }
    assert list(found.risk) == [each.risk for each in ended.values()]
    risks = np.array([each.risk_round_end for each in ended.values()])
    assert list(found["rank"]) == list(risks.argsort().argsort() + 1)
    np.testing.assert_allclose(found.baseline_ratio, risks / risks[0])


def test_a_budget_that_is_met_exactly_is_not_passed():
    found = summary({"s": ATC}, budget={"seconds": 1}, timing={"gradient": 0.007, "latency": 0.003})
    assert (found.iteration["s"], found.seconds["s"], found.limit["s"]) == (100, 1, "seconds")
    assert summary({"s": ATC}, budget={"messages": 120}).iteration["s"] == 10


def test_random_rounds_keep_within_the_budget_on_the_reported_seeds():
    found = summary({"s": {"kind": "proxskip", "probability": 0.2}}, budget={"rounds": 10})
    assert 9.4 < found.rounds["s"] <= 10


def test_a_numpy_step_ends_with_its_last_round(tmp_path):
    (path := tmp_path / "local.py").write_text(
        "def numpy_step(net, w):\n"
        "    return net.combine(w - net.mu * net.gradient(w), when=net.iteration % 20 == 0)\n"
    )
    strategies = {"own": {"kind": "custom", "path": path}, "built in": ATC | {"local_steps": 20}}
    own, built_in = summary(strategies, budget={"rounds": 10}).itertuples()
    assert own.iteration == 200 and own.risk == pytest.approx(built_in.risk)


def test_a_strategy_that_cannot_pay_for_a_round_is_skipped():
    with pytest.warns(UserWarning, match="one round needs more than the 1000 bits"):
        found = summary({"plain": ATC, "signs": SIGNS}, budget={"bits": 1000})
    assert list(found.status) == ["skipped", "ok"] and found.iteration["signs"] == 2
    # Only the clocks show that a round waits for its slowest node.
    slow = {"budget": {"seconds": 5}, "timing": {"gradient": [1, 0, 0, 0, 0, 0]}}
    found = summary({"plain": ATC, "local": ATC | {"local_steps": 6}}, **slow)
    assert list(found.status) == ["ok", "skipped"] and "5 seconds" in found.reason["local"]
    with pytest.raises(InputError, match="5 seconds"):
        summary({"local": ATC | {"local_steps": 6}}, **slow)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budget": {}}, "budget: give at least one"),
        ({"budget": {"bits": 0}}, "budget.bits: should be greater than 0"),
        ({"budget": {"bits": 10}}, "one round needs more"),
        ({"budget": {"seconds": 1}}, "budget.seconds: seconds come from"),
        ({"budget": {"bits": 1e6}, "iterations": 1000, "rounds": 5}, "rounds: does not go with"),
        ({"cost": "bits"}, "cost: the study compares risks"),
        (
            {"strategies": "auto", "problem": {"loss": "least_squares", "truth": [0]}},
            "at the optimum",
        ),
        ({"timing": {}}, "nothing takes any time"),
        ({"strategies": "automatic"}, "strategies: unknown value 'automatic'"),
        ({"strategies": {"s": ATC | {"local_steps": []}}}, "s.local_steps: .*at least 1 item"),
        (
            {"strategies": {"s": ATC | {"local_steps": [2, 0]}}},
            "s.local_steps.1: should be greater",
        ),
        ({"strategies": {"s": SIGNS | {"gamma": [0.5, 2]}}}, "s.gamma.1: should be less"),
        ({"strategies": {"s": SIGNS | {"gamma": "tune"}}}, "did you mean 'tuned'"),
        (
            {"strategies": {"s": ATC | {"local_steps": [1] * 99, "momentum": [0] * 99}}},
            "9,801 comb",
        ),
    ],
)
def test_what_cannot_be_meant_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        DiffusionStudy(parse(DiffusionSpec, study({"s": ATC}) | changes), 0)


def test_lists_give_the_best_combination_within_the_budget():
    lists = {"local_steps": [1, 4, 20, 400], "momentum": [0, 0.5]}
    steps, budget = [0.005, 0.02, 0.08], {"bits": 30 * ROUND}
    tables = ratebench.run_study(
        study({"s": ATC | lists}, step=TUNED | {"mu": steps}, budget=budget)
    )
    singles = {
        str(each): ATC | {"local_steps": each[0], "momentum": each[1], "step": {"mu": each[2]}}
        for each in product([1, 4, 20], [0, 0.5], steps)
    }
    every, (chosen,) = summary(singles, budget=budget, seeds=1), tables["summary"].itertuples()
    assert chosen.config == every.config[every.theory_round_end.idxmin()]
    tried = tables["search"].set_index("config")
    np.testing.assert_allclose(tried.risk[every.config], every.theory_round_end)
    assert tried.reason.str.contains("no round ends").sum() == 6


def test_every_number_of_every_method_may_be_a_list():
    needed = {"gamma": 0.5, "proximal": 0.1, "probability": 0.5}
    strategies = {
        kind: {"kind": kind, "average_from": [1, 30]}
        | {
            key: [value, 1]
            for key, value in (needed | {"local_steps": 2, "penalty": 0.1}).items()
            if key in model.model_fields
        }
        for kind, model in BUILT_IN.items()
    }
    strategies["choco"]["compression"] = {"kind": "top_k", "k": [1, 4, 9]}
    strategies["fedavg"] |= {"clients": [2, 6], "server": {"kind": "sgd", "step": [1, 2]}}
    strategies["fedprox"] |= {"local_steps": [2, 4], "stragglers": [0, 0.5]}
    strategies["atc"]["step"] = {"decay": [0, 1], "offset": [0, 10]}
    found = summary(strategies, iterations=40, seeds=2)
    assert set(found.status) == {"ok"} and set(found.average_from) == {30}
    assert yaml.safe_load(found.config["fedavg"])["server"]["step"] == 2
    pasted = {label: yaml.safe_load(line) for label, line in found.config.items()}
    np.testing.assert_allclose(summary(pasted, iterations=40, seeds=2).risk, found.risk)


def test_a_users_option_is_chosen_from_its_choices(repository):
    own = {"kind": "custom", "path": repository / "config/examples/heavy_ball.py"}
    values = [0.9, 0.3, 0.6]
    singles = {str(each): own | {"options": {"momentum": each}} for each in values}
    found = summary(singles | {"s": own | {"choices": {"momentum": values}}}, iterations=30)
    assert found.config["s"] == found.config[found.theory_finite.idxmin()] != found.config["0.9"]


def test_a_tuned_gamma_is_as_good_as_any_of_a_grid():
    sparse = {"kind": "choco", "compression": {"kind": "random_k", "k": 1}}
    grid = {str(gamma): sparse | {"gamma": gamma} for gamma in np.geomspace(0.01, 1, 15)}
    found = summary(grid | {"tuned": sparse | {"gamma": "tuned"}}, seeds=1).theory_finite
    assert found["tuned"] < 1.03 * found.min() and found["0.01"] > 2 * found["tuned"]


@pytest.mark.parametrize("offered", [[1e-5, 1e-6], [3.0, 10.0]])
def test_a_range_of_our_own_is_widened_past_its_end(offered, monkeypatch):
    best = summary({"s": ATC}, step=TUNED).iloc[0]
    monkeypatch.setattr(
        climb.ladders, "wide_range", lambda _: list(map(ladders.on_the_ladder, offered))
    )
    found = summary({"s": ATC}, step=TUNED).iloc[0]
    assert (found.mu, found.mu_at_end) == (best.mu, "")


@pytest.mark.parametrize(
    "strategy", [{"kind": "exact_diffusion"}, ATC | {"local_steps": 20}, SIGNS]
)
def test_with_a_target_the_step_is_chosen_for_its_cost(strategy):
    long = {"iterations": 2000, "seeds": 64, "target_risk": 0.02}
    found = summary({"s": strategy}, step=TUNED, **long).iloc[0]
    grid = summary(
        {str(mu): strategy | {"step": {"mu": mu}} for mu in np.geomspace(1e-3, 0.1, 25)}, **long
    )
    assert found.chosen_for == "bits"
    assert found.bits_to_target <= 1.25 * grid.bits_to_target.min()
    assert grid.bits_to_target[grid.risk.idxmin()] > 2 * found.bits_to_target


def test_the_cost_decides_the_local_steps():
    def chosen(**changes):
        strategies = {"s": ATC | {"local_steps": [1, 5]}}
        return summary(strategies, step=TUNED, target_risk=0.03, **changes).local_steps["s"]

    assert (chosen(), chosen(cost="iterations")) == (5, 1)
    assert (chosen(timing={"latency": 1}), chosen(timing={"gradient": 1})) == (5, 1)


def test_tuned_weights_aim_at_the_target():
    keys = {
        "problem": {"loss": "least_squares"},
        "noise": {"n": {"noisy": {"count": 1, "variance": 50}}},
    }
    strategies = {"plain": ATC, "tuned": ATC | {"weights": "tuned"}}
    found = summary(strategies, target_risk=0.04, seeds=256, **keys)
    assert list(found.chosen_for) == ["", "bits"] and found.bits_ratio["plain"] > 1


def test_a_target_score_chooses_the_step_that_reaches_it_first():
    problem = {"loss": "softmax", "data": {"dataset": "iris"}, "regularization": 0.01, "batch": 4}
    keys = {"problem": problem, "noise": {"n": {"variances": 0}}, "target_score": 0.85}
    steps = [0.001, 0.03, 0.3]
    every = summary({str(mu): ATC | {"step": {"mu": mu}} for mu in steps}, **keys)
    found = summary({"s": ATC}, step=TUNED | {"mu": steps}, **keys).iloc[0]
    assert (found.chosen_for, found.rounds_to_target) == ("rounds", every.rounds_to_target.min())


def test_steps_that_were_chosen_for_risk_give_no_ranking_by_cost():
    strategies = {"plain": ATC, "signs": SIGNS}
    assert summary(strategies).bits_ratio.notna().all()
    assert summary(strategies, step=TUNED).filter(like="_to_target").isna().all(axis=None)
    found = summary(strategies, step=TUNED, budget={"rounds": 200}, target_risk=0.05)
    assert found.bits_to_target.notna().all() and found.bits_ratio.isna().all()


def test_a_compressed_run_that_leaves_bits_unspent_refutes_nothing():
    strategies = {"plain": ATC, "signs": SIGNS | {"gamma": 0.001}}
    claims = ratebench.run_study(study(strategies, budget={"bits": 290 * ROUND}))["claims"]
    (case,) = claims.query("claim == 'compression'").itertuples()
    assert case.low > 1 and case.verdict == "outside regime"


def test_nodes_alone_get_the_step_that_reaches_the_target_soonest():
    alone = {"kind": "noncooperative"}
    found = summary({"s": alone}, step=TUNED | {"mu": [0.01, 0.04]}, target_risk=0.4)
    assert found.mu["s"] == 0.04


def test_a_choice_for_iterations_is_not_taken_for_as_many_rounds():
    written = study({"s": {"kind": "fedavg", "local_steps": [1, 5]}}, iterations=1000)
    keys = [
        DiffusionStudy(parse(DiffusionSpec, written | length), 0).grid.points[0].choice_key
        for length in ({"iterations": 200}, {"rounds": 200})
    ]
    assert keys[0] != keys[1]


def test_claims_compare_strategies_where_their_budgets_end():
    strategies = {"plain": ATC, "signs": SIGNS, "tracking": {"kind": "gradient_tracking"}}
    tables = ratebench.run_study(study(strategies, step=TUNED, budget={"bits": 60 * ROUND}))
    measured = tables["claims"].set_index("claim").measured
    ratios = tables["summary"].baseline_ratio
    assert [measured["compression"], measured["bias_correction"]] == pytest.approx(list(ratios[1:]))


@pytest.mark.parametrize(
    "change",
    [
        {"budget": {"bits": 31 * ROUND}},
        {"timing": {"gradient": 2}},
        {"checkpoints": [111]},
        {"iterations": 200},
        {"seeds": 17},
        {"strategies": {"s": ATC | {"local_steps": [1, 4]}}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_store_gives_an_edited_study_its_own_results(change):
    def tables(written, store):
        (work := DiffusionStudy(parse(DiffusionSpec, written), 0)).compute(store)
        return work.tabulate(store)["curves.csv"]

    first = study(
        {"s": ATC | {"local_steps": [1, 10]}}, budget={"bits": 25 * ROUND}, timing={"gradient": 1}
    )
    before, fresh = tables(first, store := MemoryStore()), tables(first | change, MemoryStore())
    assert tables(first | change, store).equals(fresh) and not fresh.equals(before)
