import networkx as nx
import numpy as np
import pandas as pd
import pytest
import ratebench
from ratebench import InputError
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.kernel_diffusion.plan import SplitPlan, split_seed
from ratebench.studies.kernel_diffusion.spec import KernelDiffusionSpec
from ratebench.studies.kernel_diffusion.study import KernelDiffusionStudy
from sklearn.metrics.pairwise import rbf_kernel

SETTINGS = {
    "data": {"dataset": "diabetes", "rows": 150},
    "random_features": {"count": 30},
    "alpha": 3,
    "iterations": 100,
    "seeds": 2,
    "splits": 1,
    "topologies": {"path": {"kind": "path", "nodes": 7}},
}


def run(**changes):
    study = KernelDiffusionStudy(parse(KernelDiffusionSpec, SETTINGS | changes), 0)
    store = MemoryStore()
    study.compute(store)
    assert not store.missing(study.keys)
    tables = study.tabulate(store)
    return study.plans[0], tables, tables["baselines.csv"].set_index("method")


def dense_error(plan, rows):
    X, y, table = plan.table.X_train[rows], plan.table.y_train[rows], plan.table
    inverse = np.linalg.inv(rbf_kernel(X, gamma=plan.gamma) + 3 * np.eye(len(X)))
    intercept = (inverse @ y).sum() / inverse.sum()
    fitted = rbf_kernel(table.X_test, X, gamma=plan.gamma) @ inverse @ (y - intercept) + intercept
    return np.sqrt(np.mean((fitted - table.y_test) ** 2))


def test_baselines_and_traffic_equal_plain_computations():
    plan, tables, baselines = run(partition={"kind": "dirichlet", "concentration": 1})
    owners = plan.problems["path"].owners
    alone = [dense_error(plan, owners == node) for node in range(7)]
    assert baselines.test_error["pooled"] == pytest.approx(dense_error(plan, slice(None)))
    assert baselines.test_error["alone"] == pytest.approx(np.mean(alone))
    assert baselines.test_error_high["alone"] == pytest.approx(max(alone))
    hops = nx.floyd_warshall_numpy(nx.path_graph(7))
    assert baselines.numbers_sent["pooled"] == hops[owners].sum(axis=0).min() * 11
    summary = tables["summary.csv"].iloc[0]
    assert (summary.messages, summary.numbers_sent) == (12 * 100, 12 * 100 * 31)
    assert summary.cost == pytest.approx(summary.test_error - summary.pooled_error)


def test_exact_diffusion_reaches_ridge_on_the_pooled_features():
    strategies = {"exact": {"kind": "exact_diffusion"}}
    step = {"mu": 0.5, "decay": 0}
    plan, tables, baselines = run(strategies=strategies, step=step, batch="full", iterations=2000)
    problem, table = plan.problems["path"], plan.table
    Z, y = problem.features, table.y_train[np.argsort(problem.owners, kind="stable")]
    w = np.linalg.solve(Z.T @ Z + 3 * np.eye(31), Z.T @ (y - y.mean()))
    ridge = np.sqrt(np.mean((problem.test_features @ w + y.mean() - table.y_test) ** 2))
    assert baselines.test_error["pooled_features"] == pytest.approx(ridge)
    assert tables["summary.csv"].test_error[0] == pytest.approx(ridge)


def test_the_random_features_approximate_the_kernel_of_the_baselines():
    plan = SplitPlan(parse(KernelDiffusionSpec, SETTINGS | {"random_features": {"count": 800}}), 0)
    features = plan.problems["path"].test_features[:, :-1]
    gap = features @ features.T - rbf_kernel(plan.table.X_test, gamma=plan.gamma)
    assert np.sqrt(np.mean(gap**2)) < 2 / np.sqrt(800)


def test_sites_that_see_one_class_each_gain_by_diffusion(tmp_path):
    x = np.random.default_rng(0).normal(size=200)
    site = np.digitize(x, [-0.7, 0, 0.7])
    pd.DataFrame({"x": x, "site": site, "y": np.where(x > 0, "up", "down")}).to_csv(
        tmp_path / "t.csv"
    )
    _, tables, baselines = run(
        data={"path": tmp_path / "t.csv"},
        partition={"kind": "column", "column": "site"},
        topologies={"ring": {"kind": "ring", "nodes": 4}},
    )
    summary, curve = tables["summary.csv"].iloc[0], tables["curves.csv"]
    assert (summary.metric, baselines.test_error["alone"]) == ("error_rate", 0.5)
    assert summary.test_error < 0.15
    assert (curve.test_error[curve.messages >= summary.messages_to_beat_alone] < 0.5).all()
    assert summary.messages_to_beat_alone <= summary.messages


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"data": {"dataset": "iris"}}, ("data", "target")),
        ({"data": {"path": "absent.csv"}}, ("data", "path")),
        ({"topologies": {"big": {"kind": "ring", "nodes": 500}}}, ("data",)),
    ],
)
def test_errors_name_this_studys_own_keys(changes, key):
    with pytest.raises(InputError) as error:
        KernelDiffusionStudy(parse(KernelDiffusionSpec, SETTINGS | changes), 0)
    assert error.value.key == key


def test_intervals_are_over_the_splits_or_else_over_the_seeds():
    one = [
        ratebench.run_study(SETTINGS, split_seed(0, split), "kernel_diffusion")["summary"].iloc[0]
        for split in range(3)
    ]
    assert one[0].interval_over == "seeds"
    assert one[0].test_error_low < one[0].test_error < one[0].test_error_high
    summary = run(splits=3)[1]["summary.csv"].iloc[0]
    assert summary.interval_over == "splits"
    for column in ("test_error", "cost"):
        values = np.array([each[column] for each in one])
        margin = 4.302653 * values.std(ddof=1) * np.sqrt(1 / 3 + 30 / 120)
        assert summary[column] == pytest.approx(values.mean())
        assert summary[f"{column}_high"] == pytest.approx(values.mean() + margin)


def test_by_default_the_interval_is_over_ten_splits():
    settings = {key: value for key, value in SETTINGS.items() if key != "splits"}
    tables = ratebench.run_study(settings, kind="kernel_diffusion")
    assert tables["summary"].interval_over[0] == "splits"
    assert "first of 10 splits" in tables["notes"].note.str.cat()


def sites(tmp_path, scale=1.0):
    """One site holds 300 rows, and nine hold 10."""
    x = np.random.default_rng(0).normal(size=390)
    table = pd.DataFrame({"site": np.repeat(range(10), [300] + [10] * 9), "x": x})
    table.assign(y=scale * np.sin(2 * x)).to_csv(path := tmp_path / f"{scale}.csv", index=False)
    ring = {"ring": {"kind": "ring", "nodes": 10}}
    return {
        "data": {"path": path},
        "partition": {"kind": "column", "column": "site"},
        "topologies": ring,
    }


def test_the_default_step_suits_sites_of_unequal_size(tmp_path):
    summary = run(**sites(tmp_path), iterations=1000)[1]["summary.csv"].iloc[0]
    assert summary.status == "ok" and summary.test_error < summary.alone_error


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_errors_scale_with_the_target(tmp_path, scale):
    usual, scaled = (
        run(**sites(tmp_path, each), splits=2)[1]["summary.csv"] for each in (1.0, scale)
    )
    errors = ["test_error", "test_error_high", "pooled_error", "alone_error", "cost_low"]
    np.testing.assert_allclose(scaled[errors] / scale, usual[errors], rtol=1e-6)


def test_local_steps_are_scored_at_the_ends_of_rounds_and_unfit_ones_are_skipped():
    strategies = {str(steps): {"kind": "atc", "local_steps": steps} for steps in (30, 101)}
    tables = run(strategies=strategies)[1]
    assert tables["curves.csv"].iteration.tolist() == [30, 60, 90]
    assert tables["summary.csv"].status.tolist() == ["ok", "skipped"]


def test_a_compressed_message_counts_as_the_numbers_that_its_bits_fill():
    signs = {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}}
    _, tables, _ = run(strategies={"signs": signs})
    assert tables["summary.csv"].numbers_sent.item() == 12 * 100 * (31 + 32) / 32
