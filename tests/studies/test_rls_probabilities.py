"""The intervals and probabilities of a study's saved models."""

import numpy as np
import pandas as pd
import pytest
import ratebench
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLSClassifier, KernelSVC
from ratebench.rls import calibration
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse
from ratebench.studies.rls import calibrating, fits
from ratebench.studies.rls import model as saved_model
from ratebench.studies.rls.probabilities import scores_by_kind
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

RLS = {"kernel": {"gamma": 0.2}, "alpha": 1}
SVM = {"kind": "svm", "kernel": {"gamma": 0.2}, "C": 1}


@pytest.fixture
def study(tmp_path):
    def run(table, model, groups=None, **settings):
        """The loaded model, and the tables."""
        table.to_csv(tmp_path / "table.csv", index=False)
        data = {"path": tmp_path / "table.csv", "target": "y", "groups": groups}
        work = RlsStudy(parse(RlsSpec, {"data": data, "models": {"m": model}, **settings}), 0)
        work.compute(store := DiskStore(tmp_path / "cells"))
        tables = work.tabulate(store)
        (tmp_path / "model.npz").write_bytes(tables["model.npz"])
        return ratebench.load_model(tmp_path / "model.npz"), tables

    return run


def drawn(n, classes, seed=0):
    """A table with uneven classes, and each row's true probabilities."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, 2))
    truth = softmax((X @ [[1.5, -1, 0], [0, 0.5, -2]] + [1, -1, 0])[:, :classes], axis=1)
    labels = np.array(["a", "b", "c"])[random.multinomial(1, truth).argmax(axis=1)]
    return pd.DataFrame(X, columns=["u", "v"]).assign(y=labels), truth


@pytest.mark.parametrize("exact_rows", [10_000, 50])
def test_intervals_are_those_that_the_study_scored(study, monkeypatch, exact_rows):
    monkeypatch.setattr(saved_model, "EXACT_STD_ROWS", exact_rows)
    monkeypatch.setattr(saved_model, "STD_RANK", 5)
    table = drawn(300, 2)[0].assign(y=lambda t: np.sin(t.u) + np.cos(1e3 * t.v) ** 3 / 5)
    model, tables = study(table, RLS, test_fraction=0.5)
    scored = tables["predictions.csv"]
    low, high = model.predict_interval(rows := table.loc[scored.row])
    assert np.mean((low <= rows.y) & (rows.y <= high)) == tables["scores.csv"].coverage[0]
    assert_allclose((high - low) / 2, 1.959964 * np.hypot(scored["std"], scored.noise_std), 1e-6)
    assert_allclose(model.predict(rows, True)[1], scored["std"])
    assert np.allclose(model.predict_interval(rows, exact=True)[0], low) == (exact_rows > 150)
    with pytest.raises(InputError, match="use predict_interval"):
        model.predict_proba(rows)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [RLS, SVM], ids=["rls", "svm"])
def test_probabilities_are_the_true_ones_whatever_the_class_weights(study, kind, classes):
    table, (fresh, truth) = drawn(600, classes)[0], drawn(500, classes, seed=1)
    model, tables = study(table, kind | {"class_weight": "balanced"})
    found, scored = model.predict_proba(fresh), tables["predictions.csv"]
    assert model.classes_.tolist() == ["a", "b", "c"][:classes]
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(found.mean(axis=0), truth.mean(axis=0), atol=0.04)
    assert np.abs(found - truth).mean() < 0.06
    assert_array_equal(model.predict(table.loc[scored.row]), scored.predicted)
    with pytest.raises(InputError, match="use predict_proba"):
        model.predict_interval(fresh)


@pytest.mark.parametrize("groups", ["subject", None], ids=["groups", "copies"])
def test_a_model_that_only_remembers_its_rows_claims_no_certainty(study, groups):
    random = np.random.default_rng(0)
    subjects = pd.DataFrame(random.standard_normal((80, 4)), columns=list("stuv"))
    table = subjects.assign(y=random.choice(["a", "b"], 80)).loc[np.arange(240) // 3]
    if groups:
        table = table.assign(subject=table.index, u=table.u + 1e-3 * random.random(240))
    model, _ = study(table, {"kernel": {"gamma": 1}, "alpha": 0.1}, groups)
    assert model.predict_proba(table).max() < 0.85


def test_only_saved_models_are_calibrated_and_never_on_test_rows(study, monkeypatch):
    table, calls = drawn(60, 2)[0], []
    monkeypatch.setattr(
        fits, "calibrate", lambda *given: calls.append(1) or calibrating.calibrate(*given)
    )
    splits = [list(range(20)), list(range(20, 40))]
    plain, refitted = (study(table, RLS, splits=splits, refit=on)[0] for on in (False, True))
    assert len(calls) == 1
    table.loc[:19, "u"] = 9.0
    for model in (refitted, study(table, RLS, splits=splits, refit=True)[0]):
        assert_array_equal(model.calibration.slopes, plain.calibration.slopes)
    assert len(calls) == 2


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("kind", [RLS, SVM], ids=["rls", "svm"])
def test_rare_classes_get_small_probabilities(study, kind, refit):
    """One class has a single training row, and another has only a test row."""
    table = drawn(100, 2)[0]
    table.loc[[0, 99], "y"] = "aa", "ab"
    model, _ = study(table, kind, splits=[list(range(10))], refit=refit)
    found = pd.DataFrame(model.predict_proba(table), columns=model.classes_)
    assert list(found) == ["a", *["aa"] * refit, "ab", "b"]
    assert 0.002 < found.ab.mean() < 0.04
    assert np.mean(found.idxmax(axis=1) == table.y) > 0.8


def test_a_large_table_takes_one_fold_unless_a_class_is_rare(study, monkeypatch):
    table, folds = drawn(400, 2)[0], []
    monkeypatch.setattr(calibrating, "ALL_FOLDS_ROWS", 100)
    monkeypatch.setattr(calibrating, "ENOUGH_OF_A_CLASS", 5)
    monkeypatch.setattr(
        calibrating, "scores_by_kind", lambda *given: folds.append(1) or scores_by_kind(*given)
    )
    study(table, RLS, splits=[list(range(50))])
    assert len(folds) == 1
    study(table.assign(y=[*table.y[:-5], *"ccccc"]), RLS, splits=[list(range(50))])
    assert len(folds) == 1 + 5


def test_a_model_without_probabilities_predicts_and_says_why(study, repository):
    table = drawn(30, 2)[0].assign(y=[*"a" * 29, "b"])
    model, _ = study(table, RLS, splits=[[0, 1]])
    assert model.predict(table)[0] == "a"
    with pytest.raises(InputError, match="each in 2 or more training rows"):
        model.predict_proba(table)
    for name in ("model.npz", "model_2.npz"):
        old = ratebench.load_model(repository / "tests/samples/5c1b4d7/tables/classes" / name)
        with pytest.raises(InputError, match="run its study again"):
            old.predict_proba(table)


def test_an_svms_scores_sum_up_its_margins_against_each_rival():
    table = drawn(60, 3)[0]
    X, classes = table[["u", "v"]].to_numpy(), np.array(["a", "b", "bb", "c"])
    machine = KernelSVC(decision_function_shape="ovo").fit(X, table.y)
    ab, ac, bc = machine.decision_function(X).T
    found = scores_by_kind(machine.set_params(decision_function_shape="ovr"), X, classes)
    for k, margins in {0: [ab, ac], 1: [-ab, bc], 2: [0 * ab - 1], 3: [-ac, -bc]}.items():
        expected = np.min(margins, 0), np.mean(margins, 0), np.clip(margins, -1, 1).mean(0)
        assert_allclose(found[:, k].T, expected)
    assert machine.decision_function_shape == "ovr"


@pytest.mark.parametrize("size", [1, 1e-6])
def test_two_classes_get_platts_sigmoid_however_small_their_scores(size):
    table = drawn(80, 2)[0]
    X, y = table[["u", "v"]], (table.y == "b").to_numpy(int)
    model = KernelRLSClassifier().fit(X, y)
    scores = calibration.by_class(size * model.decision_function(X) - 0.9)
    slope, offsets = calibration.fit(scores, y, np.ones(80))
    peer = CalibratedClassifierCV(FrozenEstimator(model)).fit(X, y)
    assert_allclose(softmax(slope * scores + offsets, axis=1), peer.predict_proba(X), atol=1e-4)


def test_many_small_classes_that_are_told_apart_are_nearly_certain():
    index = np.arange(300) // 6
    slope, offsets = calibration.fit(scores := np.eye(50)[index], index, np.ones(300))
    assert softmax(slope * scores + offsets, axis=1).max(axis=1).min() > 0.99
