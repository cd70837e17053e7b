"""What an `rls` study scores by, and that its scores are those of rows which are really new."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
import ratebench
from numpy.testing import assert_allclose
from ratebench import InputError, KernelRLSClassifier, KernelRLSCV
from ratebench.rls.search import compare
from ratebench.rls.splitting import Sample
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.rls import metrics, scores
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy
from scipy import stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

FIXED = {"kernel": {"gamma": 0.5}, "alpha": 0.1}


@pytest.fixture
def run(tmp_path):
    def on(frame, data=(), **keys):
        frame.to_csv(tmp_path / "table.csv", index=False)
        data = {"path": tmp_path / "table.csv", "target": "y", **dict(data)}
        study = RlsStudy(parse(RlsSpec, keys | {"data": data}), 0)
        study.compute(store := MemoryStore())
        tables = study.tabulate(store)
        (tmp_path / "model.npz").write_bytes(tables["model.npz"])
        return {name.removesuffix(".csv"): table for name, table in tables.items()}

    return on


def points(n, cuts=None):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n, 2)), columns=["a", "b"])
    y = frame.a + 0.5 * random.normal(size=n)
    return frame.assign(y=y if cuts is None else np.digitize(y, np.quantile(y, cuts)))


def visits(subjects, seed):
    """Each subject has a level of its own, with deviation 1, which no feature predicts."""
    random, who = np.random.default_rng(seed), np.repeat(np.arange(subjects), 6)
    X = random.normal(size=(subjects, 3))[who] + 0.02 * random.normal(size=(len(who), 3))
    y = X[:, 0] + random.normal(size=subjects)[who] + 0.1 * random.normal(size=len(who))
    return pd.DataFrame(X, columns=list("abc")).assign(subject=who, line=range(len(y)), y=y)


@pytest.mark.parametrize("length_scale", [None, "learn"])
def test_with_groups_the_score_is_that_of_new_subjects(run, tmp_path, length_scale):
    tables = run(visits(50, 0), {"groups": "subject"}, length_scale=length_scale)
    model, fresh = ratebench.load_model(tmp_path / "model.npz"), visits(200, 1)
    predicted, score = model.predict(fresh), tables["scores"].iloc[0]
    assert score.score_low < np.sqrt(np.mean((predicted - fresh.y) ** 2)) < score.score_high
    assert tables["selection"].score.min() > 0.7
    for rows in (fresh[list("cab")], fresh[list("abc")].to_numpy(), fresh.to_numpy()):
        assert_allclose(model.predict(rows), predicted)


@pytest.mark.parametrize("kind", ["rls", "svm"])
@pytest.mark.parametrize("data", [{"groups": "subject"}, {"ignore": "subject"}])
def test_no_search_is_rewarded_for_memory(run, kind, data):
    frame = visits(60, 0).eval("y = subject % 2")
    if "ignore" in data:
        frame[list("abc")] = frame.groupby("subject")[list("abc")].transform("first")
    tables = run(frame, data, models={"m": {"kind": kind, "kernel": {"gamma": [30, 100]}}})
    assert max(tables["selection"].score.max(), tables["scores"].score[0]) < 0.8


def test_given_splits_may_not_cut_a_group(run, tmp_path):
    frame, data = visits(10, 0), {"groups": "subject"}
    with pytest.raises(InputError, match=r"^splits\.1: .*training and test rows: 1\."):
        run(frame, data, splits=[list(range(6)), list(range(8))], **FIXED)
    frame[45:].to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(InputError, match=r"^test_file: .*training and test rows: 7\."):
        run(frame[:45], data, test_file=tmp_path / "test.csv", **FIXED)
    tables = run(frame[:42], data, test_file=tmp_path / "test.csv", **FIXED)
    assert tables["scores"].loc[0, ["n_test", "features"]].tolist() == [15, 3]


def test_with_rare_positives_the_better_ranker_wins(run):
    blind = {"kernel": {"gamma": 1e6}, "alpha": 1}
    models = {"blind": blind, "balanced": FIXED | {"class_weight": "balanced", "alpha": 100}}
    by_accuracy, by_default = (
        run(points(500, [0.98]), models=models, test_fraction=0.5, **keys)["differences"].iloc[0]
        for keys in ({"metric": "accuracy"}, {})
    )
    assert by_accuracy.high < 0 < by_default.low
    assert by_default.metric == "auc"


@pytest.mark.parametrize("cuts", [[0.7], [0.5, 0.8]])
@pytest.mark.parametrize("metric", ["auc", "accuracy", "balanced_accuracy"])
def test_scores_and_selection_are_scikit_learns_metrics(run, metric, cuts):
    def measure(actual, predicted, ranked):
        if metric == "auc":
            return roc_auc_score(pd.get_dummies(actual, drop_first=len(cuts) == 1), ranked)
        return (accuracy_score if metric == "accuracy" else balanced_accuracy_score)(
            actual, predicted
        )

    frame, kernel = points(40, cuts), {"gamma": 0.5}
    models = {
        "RLS": {"kernel": kernel, "alpha": [1e-4, 3]},
        "SVM": {"kind": "svm", "kernel": kernel},
    }
    tables = run(frame, {"standardize": False}, metric=metric, models=models, test_fraction=0.5)
    for label, score in zip(models, tables["scores"].score, strict=True):
        rows, tried = (
            tables[name].query(f"model == {label!r}") for name in ("predictions", "selection")
        )
        assert score == pytest.approx(
            measure(rows.actual, rows.predicted, rows.filter(like="score"))
        )
        assert tried.score[tried.selected].item() == pytest.approx(tried.score.max())
    train = frame.drop(rows.row)
    for row in tables["selection"].query("model == 'RLS'").itertuples():
        peer = KernelRLSClassifier(row.alpha, gamma=0.5), train[["a", "b"]], train.y
        ranked = cross_val_predict(*peer, cv=LeaveOneOut(), method="decision_function")
        predicted = ranked > 0 if ranked.ndim == 1 else ranked.argmax(axis=1)
        codes = 2.0 * pd.get_dummies(train.y, drop_first=len(cuts) == 1).to_numpy() - 1
        ranked = ranked - ((codes.sum(axis=0) - codes) / (len(codes) - 1)).squeeze()
        assert row.score == pytest.approx(measure(train.y, predicted, ranked))


def test_a_nearly_constant_model_is_rated_by_how_it_ranks(run):
    tried = run(points(200, [0.9]), kernel={"gamma": [0.1, 1e12]}, alpha=[1, 1e5])["selection"]
    smooth, blind = (own.score for _, own in tried.groupby("gamma"))
    assert smooth.min() > 0.8
    assert blind.tolist() == [0.5, 0.5]


def test_the_grids_grow_while_the_metric_gains():
    """A made-up loss, by which each candidate is better than the last."""
    losses = (0.99**k for k in count())
    X, y = np.split(points(40).to_numpy(), [2], axis=1)
    plain, contrary = (
        compare([KernelRLSCV(kernel="rbf")], Sample(X, y, None), y, None, rating, {})[0][0].tried
        for rating in (lambda *_: 1.0, lambda *_: next(losses))
    )
    assert {row[1] for row in plain.rows} < {row[1] for row in contrary.rows}
    assert set(plain.scores) < set(contrary.scores)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "rmse", "task": "classification"}, "^metric: is no metric of classification"),
        ({"metric": "auc", "splits": [[0]]}, "^metric: the test rows of split 1 are all of one"),
    ],
)
def test_a_metric_that_cannot_be_taken_is_refused(run, keys, message):
    with pytest.raises(InputError, match=message):
        run(points(40, [0.9]), **keys)


@pytest.mark.parametrize("copies", [1, 6])
@pytest.mark.parametrize("metric", ["auc", "accuracy", "balanced_accuracy", "rmse"])
def test_intervals_cover_with_few_positives_and_with_repeated_rows(metric, copies):
    random, units = np.random.default_rng(0), np.arange(100).repeat(copies)
    actual, covered = (units < 6).astype(int), []
    truth = {"auc": stats.norm.cdf(2**0.5), "rmse": 1}.get(metric, stats.norm.cdf(1))
    for noise in random.normal(size=(150, 100))[:, units]:
        ranked = np.outer(2 * actual - 1 + noise, [-1, 1])
        if metric == "rmse":
            _, low, high = scores.rmse(noise, units)
        else:
            parts = metrics.parts(metric, actual, ranked.argmax(axis=1), ranked)
            _, low, high = scores.of_parts(parts, units)
        covered.append(low < truth < high)
        assert high - low < 0.6
    # 150 draws put 95% within 0.054, at three standard errors.
    assert np.mean(covered) > 0.896


def test_the_interval_of_accuracy_is_wilsons():
    right = np.arange(30) < 26
    found = scores.of_parts(metrics.parts("accuracy", right, True, None), np.arange(30))
    assert_allclose(found[1:], stats.binomtest(26, 30).proportion_ci(method="wilson"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_every_table_scales_with_the_target(run, size, splits):
    keys = {"splits": splits, "models": {"search": {}, "fixed": FIXED}}
    plain, scaled = (run(points(40).eval(f"y = y * {each}"), **keys) for each in (1, size))
    for name, columns in {
        "scores": ["score", "score_low", "score_high", "baseline"],
        "summary": ["score", "standard_error", "score_low", "score_high"],
        "differences": ["difference", "standard_error", "low", "high"],
        "predictions": ["predicted", "std", "noise_std"],
        "selection": ["score"],
    }.items():
        assert_allclose(scaled[name][columns] / size, plain[name][columns], rtol=1e-5)
    assert_allclose(
        scaled["scores"].log_likelihood + np.log(size), plain["scores"].log_likelihood, 1e-5
    )
    assert scaled["selection"].error.isna().all()
