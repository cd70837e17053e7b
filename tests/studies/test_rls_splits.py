"""Several splits and several models in an `rls` study, and where the splits come from."""

import numpy as np
import pandas as pd
import pytest
import ratebench
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError
from ratebench.intervals import split_interval
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy
from scipy import sparse, stats
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

FIXED = {"kernel": {"gamma": 0.5}, "alpha": 0.1}


def run(**study):
    return ratebench.run_study(study, kind="rls")


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-2, 2, (80, 2)), columns=["a", "b"])
    frame["y"] = np.sin(2 * frame.a) + 0.1 * random.standard_normal(80)
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame, {"path": tmp_path / "table.csv"}


def test_means_errors_and_paired_differences_follow_from_the_predictions(table):
    models = {"plain": FIXED, "learned": {"length_scale": "learn"}}
    tables = run(data=table[1], splits=5, models=models)
    rows = tables["predictions"].eval("square = (actual - predicted) ** 2")
    held_out = rows.groupby(["split", "model"]).row.agg(tuple).unstack()
    assert (held_out.plain == held_out.learned).all()
    assert held_out.plain.nunique() == 5
    assert held_out.plain[1] == tuple(run(data=table[1], **FIXED)["predictions"].row)

    rmse = rows.groupby(["split", "model"]).square.mean().unstack()[list(models)] ** 0.5
    assert_allclose(tables["summary"].score, rmse.mean())
    assert_allclose(tables["summary"].standard_error, rmse.sem())
    gaps, found = rmse.learned - rmse.plain, tables["differences"].iloc[0]
    margin = stats.t.ppf(0.975, 4) * gaps.std() * np.sqrt(1 / 5 + 16 / 64)
    assert_allclose([found.low, found.high], [gaps.mean() - margin, gaps.mean() + margin])
    assert (found.model, found.wins) == ("learned", (gaps < 0).sum())
    assert tables["length_scales"].length_scale.diff().iloc[1] > 5


def test_the_interval_over_splits_covers_where_the_usual_one_does_not():
    """The mean of 80 normal numbers misses another by 1 + 1/80, in expected square."""
    random, covered = np.random.default_rng(0), []
    for y in random.standard_normal((400, 100)):
        train, test = np.split(random.permuted(np.tile(y, (20, 1)), axis=1), [80], axis=1)
        scores = ((test - train.mean(axis=1, keepdims=True)) ** 2).mean(axis=1)
        mean, error, low, high = split_interval(scores, 20 / 80)
        covered.append([low < 1.0125 < high, abs(mean - 1.0125) < 2.09 * error])
    corrected, usual = np.mean(covered, axis=0)
    assert 0.92 < corrected < 0.99
    assert usual < 0.75


def test_deviations_give_the_likelihood_and_coverage_of_the_true_noise(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 1500)
    np.savetxt(tmp_path / "t.txt", np.column_stack([x, np.sin(x) + 0.2 * random.normal(size=1500)]))
    tables = run(data={"path": tmp_path / "t.txt"}, test_fraction=0.8)
    score, curve = tables["scores"].iloc[0], tables["fit"]
    assert score.log_likelihood == pytest.approx(-stats.norm(scale=0.2).entropy(), abs=0.08)
    assert score.coverage == pytest.approx(0.95, abs=0.03)
    # One curve has only a few independent errors, so this tests their size and no coverage.
    assert 1 / 3 < ((curve.fitted - np.sin(curve.x)) / curve["std"]).std() < 3
    assert curve["std"].median() < 0.05


def test_alpha_is_widened_only_if_the_user_gave_none():
    study = {"data": {"dataset": "sine", "rows": 300}, "kernel": {"gamma": 60}}
    assert run(**study)["scores"].alpha[0] < 1e-3
    fixed = run(**study, alpha=[1e-3, 1])
    assert fixed["notes"].note.str.contains("α is the smallest candidate; a wider").any()


def test_more_splits_or_models_add_cells_and_workers_give_the_same(table, request):
    few = {"data": table[1], "splits": 2, "models": {"a": FIXED}}
    more = few | {"splits": 3, "models": {"b": {"alpha": 1}, "renamed": FIXED}}
    first, second = (RlsStudy(parse(RlsSpec, each), 0) for each in (few, more))
    expected = run(**more)["scores"].score
    request.getfixturevalue("client")
    first.compute(store := MemoryStore())
    assert len(store.missing(second.keys)) == 2 * (6 - 2)
    second.compute(store)
    assert_allclose(second.tabulate(store)["scores.csv"].score, expected)


def test_the_svm_is_svc_on_the_same_split_and_is_saved(tmp_path, table):
    frame = table[0].assign(y=np.where(table[0].y > 0, "up", "down"))
    frame.to_csv(table[1]["path"], index=False)
    models = {"RLS": None, "SVM": {"kind": "svm", "kernel": {"kind": "rbf"}}}
    study = RlsStudy(parse(RlsSpec, {"data": table[1], "models": models}), 0)
    study.compute(store := MemoryStore())
    tables = study.tabulate(store)
    chosen, rows = tables["scores.csv"].iloc[1], tables["predictions.csv"].query("model == 'SVM'")
    train, test = frame.drop(rows.row), frame.loc[rows.row]
    peer = make_pipeline(StandardScaler(), SVC(C=chosen.C, gamma=chosen.gamma))
    assert_array_equal(
        rows.predicted, peer.fit(train[["a", "b"]], train.y).predict(test[["a", "b"]])
    )
    tried = tables["selection.csv"].query("model == 'SVM'")
    assert tried.error[tried.selected].item() == tried.error.min() < tried.error.max()
    (tmp_path / "svm.npz").write_bytes(tables["model_2.npz"])
    assert_array_equal(ratebench.load_model(tmp_path / "svm.npz").predict(test), rows.predicted)


def test_own_splits_and_a_test_file_give_the_same_scores_in_every_form(table, tmp_path):
    (frame, data), folds = table, list(KFold(2, shuffle=True, random_state=0).split(table[0]))
    train, test = folds[0]
    np.savetxt(tmp_path / "numpy.txt", test)
    pd.Series(test + 1, name="x").to_csv(tmp_path / "r.csv", index=False)
    (tmp_path / "line.txt").write_text(str(test.tolist()))
    forms = [test.tolist(), folds[0], tmp_path / "numpy.txt", {"test": tmp_path / "line.txt"}]
    tables = run(data=data, splits=[*forms, {"test": tmp_path / "r.csv", "count_from": 1}], **FIXED)
    assert tables["predictions"].row.tolist() == 5 * test.tolist()
    assert tables["scores"].score.nunique() == 1

    frame.iloc[train].to_csv(tmp_path / "train.csv", index=False)
    frame.iloc[test, ::-1].to_csv(tmp_path / "test.csv", index=False, sep=";", decimal=",")
    apart = run(data={"path": tmp_path / "train.csv"}, test_file=tmp_path / "test.csv", **FIXED)
    assert apart["scores"].score[0] == pytest.approx(tables["scores"].score[0])
    assert apart["predictions"].row.tolist() == list(range(40))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"splits": [[0, 80]]}, "splits.0.test: there is no row 80.*count_from: 1"),
        ({"splits": [[0, 1, 1, 0]]}, "row 0 is listed more than once"),
        ({"splits": [{"test": [3], "train": [1, 2, 3]}]}, "row 3 is a test row too"),
        ({"splits": [3, 4]}, "each split is a list"),
        ({"splits": "absent.txt"}, "no such file"),
        ({"splits": 0}, "splits: "),
        ({"splits": 2, "test_file": "t.csv"}, "a test file is the one split"),
        ({"test_file": "absent.csv"}, "^test_file: absent.csv: no such file"),
        ({"alpha": 1, "models": {"a": {}}}, "alpha: with `models`"),
        ({"models": {"a": {"kind": "svm"}}}, "models.a.kind: this needs classes"),
        ({"models": {"a": {"kind": "svm", "alpha": 1}}}, "models.a.alpha: unknown key"),
    ],
)
def test_what_cannot_run_is_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        run(data=table[1], **settings)


def test_a_libsvm_file_stays_sparse_and_scores_as_its_dense_table(tmp_path):
    X = sparse.random_array((90, 400), density=0.02, rng=0).toarray()
    y = np.sin(np.arange(90.0))
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "dense.csv", index=False)
    dump_svmlight_file(X[:70], y[:70], str(tmp_path / "train.svm"), zero_based=False)
    dump_svmlight_file(X[70:], y[70:], str(tmp_path / "test.svm"), zero_based=False)
    model = {"kernel": {"gamma": 1e-3}, "alpha": 0.1}
    dense = run(data={"path": tmp_path / "dense.csv"}, splits=[list(range(70, 90))], **model)
    settings = {"data": {"path": tmp_path / "train.svm"}, "test_file": tmp_path / "test.svm"}
    study = RlsStudy(parse(RlsSpec, settings | model), 0)
    assert sparse.issparse(study.data.X_train)
    study.compute(store := MemoryStore())
    tables, expected = study.tabulate(store), dense["predictions"].predicted
    assert_allclose(tables["predictions.csv"].predicted, expected)
    (tmp_path / "model.npz").write_bytes(tables["model.npz"])
    saved = ratebench.load_model(tmp_path / "model.npz")
    named = pd.DataFrame(X[70:], columns=[f"feature {i + 1}" for i in range(400)])
    for rows in (tmp_path / "test.svm", sparse.csr_matrix(X[70:]), named):
        assert_allclose(saved.predict(rows), expected)
