import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ratebench
from ratebench import InputError
from ratebench.data.prepare import prepare
from ratebench.kernels.formulas import radial_entry_cost
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse
from ratebench.studies import costs
from ratebench.studies.rls import scores
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy
from scipy.spatial.distance import cdist, pdist


def run(folder, **settings):
    study, store = RlsStudy(parse(RlsSpec, settings), 0), DiskStore(folder / "cells")
    study.compute(store)
    assert not store.missing(study.keys)
    tables = study.tabulate(store)
    (folder / "model.npz").write_bytes(tables["model.npz"])
    return tables


def cell_keys(spec, seed):
    return RlsStudy(spec, seed).keys


def dense_fit(X, y, at, alpha, gamma):
    """Solves [K + αI, 1; 1ᵀ, 0] [c; b] = [y; 0]."""
    system = np.pad(
        np.exp(-gamma * cdist(X, X, "sqeuclidean")) + alpha * np.eye(len(X)),
        (0, 1),
        constant_values=1,
    )
    system[-1, -1] = 0
    *c, b = np.linalg.solve(system, np.append(y, 0))
    return np.exp(-gamma * cdist(at, X, "sqeuclidean")) @ c + b


def houses():
    rng = np.random.default_rng(0)
    area, town = rng.uniform(40, 200, 60).round(1), rng.choice(["Bern", "Sion", "Chur"], 60)
    price = 1e5 + 900 * area + 3e4 * (town == "Bern") + rng.normal(0, 5e3, 60)
    area[[3, 17]] = np.nan
    return pd.DataFrame({"area": area, "price": price, "town": town, "floor": np.arange(60) % 4})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    houses().to_csv(folder / "houses.csv", index=False)
    settings = {
        "data": {"path": folder / "houses.csv", "target": "price", "categorical": "floor"},
        "kernel": {"gamma": [0.02, 2]},
        "alpha": ["1e-2", 10],
    }
    return folder, settings, run(folder, **settings)


def test_selection_and_scores_equal_plain_refits(fitted):
    _, settings, tables = fitted
    data = prepare(parse(RlsSpec, settings).data, 0.2, 0)
    X, y = data.X_train, data.y_train
    selection = tables["selection.csv"]
    for row in selection.itertuples():
        left_out = [
            dense_fit(np.delete(X, i, 0), np.delete(y, i), X[[i]], row.alpha, row.gamma)[0]
            for i in range(len(y))
        ]
        assert row.error == pytest.approx(np.mean((left_out - y) ** 2))
    best, score = selection.loc[selection.error.idxmin()], tables["scores.csv"].iloc[0]
    assert (score.alpha, score.gamma, best.selected) == (best.alpha, best.gamma, True)
    predictions = tables["predictions.csv"]
    expected = dense_fit(X, y, data.X_test, best.alpha, best.gamma)
    np.testing.assert_allclose(predictions.predicted, expected)
    assert predictions.actual.tolist() == houses().price[predictions.row].tolist()
    assert score.score == pytest.approx(np.sqrt(np.mean((expected - predictions.actual) ** 2)))
    assert (score.n_train, score.n_test, score.metric) == (48, 12, "rmse")


def test_held_out_rows_have_no_say_in_the_model(fitted, tmp_path):
    _, settings, tables = fitted
    changed = houses()
    changed.loc[tables["predictions.csv"].row, ["area", "price"]] = 1e7
    changed.to_csv(tmp_path / "changed.csv", index=False)
    again = run(
        tmp_path, **settings | {"data": settings["data"] | {"path": tmp_path / "changed.csv"}}
    )
    pd.testing.assert_frame_equal(again["selection.csv"], tables["selection.csv"])


@pytest.mark.filterwarnings("ignore:Missing numbers")
def test_the_saved_model_predicts_raw_rows_in_any_form(fitted, tmp_path):
    folder, _, tables = fitted
    model, held_out = ratebench.load_model(folder / "model.npz"), tables["predictions.csv"]
    rows = houses().loc[held_out.row]
    unlabelled = rows.drop(columns="price")
    unlabelled.iloc[:, ::-1].to_csv(tmp_path / "german.csv", sep=";", decimal=",")
    unlabelled.to_csv(tmp_path / "bare.csv", header=False, index=False)
    rows.assign(price=None).rename(columns=str.upper).to_excel(tmp_path / "book.xlsx", index=False)
    files = [tmp_path / name for name in ("german.csv", "bare.csv", "book.xlsx")]
    for form in (rows, unlabelled.astype({"floor": float}), unlabelled.to_numpy(), *files):
        np.testing.assert_allclose(model.predict(form), held_out.predicted)
    unlabelled[:1].to_csv(tmp_path / "one.csv", index=False)
    for one in (tmp_path / "one.csv", rows.iloc[0], rows.iloc[0].to_dict()):
        np.testing.assert_allclose(model.predict(one), held_out.predicted[:1])
    np.testing.assert_allclose(model.predict(rows.to_dict("list")), held_out.predicted)


@pytest.mark.filterwarnings("ignore:Missing numbers")
def test_a_refit_saves_a_model_of_all_rows_and_leaves_the_scores_alone(fitted, tmp_path):
    _, settings, plain = fitted
    tables = run(tmp_path, **settings, refit=True)
    pd.testing.assert_frame_equal(tables["predictions.csv"], plain["predictions.csv"])
    data, score = prepare(parse(RlsSpec, settings).data, 0.2, 0), plain["scores.csv"].iloc[0]
    X, y = np.vstack([data.X_train, data.X_test]), np.append(data.y_train, data.y_test)
    np.testing.assert_allclose(
        ratebench.load_model(tmp_path / "model.npz").predict(houses().loc[data.test_rows]),
        dense_fit(X, y, data.X_test, score.alpha, score.gamma),
    )
    assert "all 60 rows" in tables["notes.csv"].note.iloc[-1]
    assert "the 48 training rows" in plain["notes.csv"].note.iloc[-1]
    refitted, kept = (parse(RlsSpec, settings | {"refit": refit}) for refit in (True, False))
    assert cell_keys(refitted, 0)[:2] == cell_keys(kept, 0)


def test_new_rows_that_do_not_fit_the_model_are_named(fitted):
    model, rows = ratebench.load_model(fitted[0] / "model.npz"), houses()[:2]
    with pytest.raises(InputError, match="no column 'area'"):
        model.predict(rows.drop(columns="area"))
    with pytest.raises(InputError, match=r"no column 'area'.*does not know: 'size'$"):
        model.predict(rows.rename(columns={"area": "size"}))
    with pytest.warns(UserWarning, match=r"far outside.*area \(1\)"):
        model.predict(rows.assign(area=[250, 2500]))
    with pytest.raises(InputError, match="row 1, column 'area': 'big'"):
        model.predict(rows.assign(area="big"))
    with pytest.raises(InputError, match="2 unnamed columns"):
        model.predict(np.ones((3, 2)))
    with pytest.warns(UserWarning, match=r"unknown.*town \(2\)"):
        model.predict(rows.assign(town="Zug"))


def test_only_intact_models_of_a_known_format_load(fitted, tmp_path):
    content, path = fitted[2]["model.npz"], tmp_path / "model.npz"
    arrays = dict(np.load(io.BytesIO(content)))
    np.savez(
        path, **arrays | {"schema": json.dumps(json.loads(str(arrays["schema"])) | {"format": 99})}
    )
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        ratebench.load_model(path)
    np.savez(path, **arrays | {"dual_coef_": np.array([{}], object)})
    with pytest.raises(InputError, match="not the intact"):
        ratebench.load_model(path)
    for damaged in (content[:-50], b"", b"a,b\n1,2\n"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not the intact"):
            ratebench.load_model(path)


@pytest.mark.parametrize(("version", "scaled_on"), [(1, [0, 1, 2, 3]), (2, [0, 1, 3])])
def test_a_model_of_an_earlier_release_still_predicts_the_same(version, scaled_on):
    """Each sample was fitted to all of x, side → y below, with γ = 1 and α = 0.1."""
    model = ratebench.load_model(Path(__file__).with_name(f"model_format_{version}.npz"))
    x, left = np.array([0.0, 1, 2, 3]), np.array([1.0, 1, 0, 0])
    X = np.column_stack([(x - x[scaled_on].mean()) / x[scaled_on].std(), left, 1 - left])
    rows = pd.DataFrame({"x": x, "side": ["left", "left", "right", "right"]})
    np.testing.assert_allclose(model.predict(rows), dense_fit(X, [1, 4, 9, 16], X, 0.1, 1))


def test_keys_follow_content_and_settings_but_not_the_file_name(fitted, tmp_path):
    def keys(frame, seed=0, **changes):
        frame.to_csv(tmp_path / "moved.csv", index=False)
        data = fitted[1]["data"] | {"path": tmp_path / "moved.csv"}
        return cell_keys(parse(RlsSpec, fitted[1] | {"data": data} | changes), seed)

    original = cell_keys(parse(RlsSpec, fitted[1]), 0)
    assert keys(houses()) == original
    for other in (keys(houses()[1:]), keys(houses(), seed=1), keys(houses(), alpha=3)):
        assert not set(other) & set(original)


def test_classes_come_back_as_their_labels(tmp_path):
    tables = run(tmp_path, data={"dataset": "iris"})
    score, predictions = tables["scores.csv"].iloc[0], tables["predictions.csv"]
    assert score.metric == "accuracy"
    assert score.score == (predictions.actual == predictions.predicted).mean() >= 0.9
    assert score.baseline == pytest.approx(1 / 3)
    flowers = np.array([[5.0, 3.4, 1.5, 0.2], [7.2, 3.0, 6.0, 2.1]])
    assert ratebench.load_model(tmp_path / "model.npz").predict(flowers).tolist() == [
        "setosa",
        "virginica",
    ]


def test_the_default_search_walks_from_the_median_distance_to_the_sine(tmp_path):
    tables = run(tmp_path, data={"dataset": "sine", "rows": 128})
    x = np.linspace(-5, 5, 128)
    median = 1 / (2 * np.median(pdist(x[:, None] / x.std())) ** 2)
    np.testing.assert_allclose(
        tables["selection.csv"].gamma.unique(), median * 4.0 ** np.arange(-1, 5)
    )
    curve = tables["fit.csv"]
    np.testing.assert_allclose(curve.fitted, np.sin(np.pi * curve.x) ** 3, atol=0.02)
    np.testing.assert_allclose(tables["points.csv"].x, x, atol=1e-12)


@pytest.mark.parametrize("kind", ["linear", "polynomial", "laplacian", "matern"])
def test_every_kernel_beats_guessing(tmp_path, kind):
    score = run(tmp_path, data={"dataset": "wine"}, kernel={"kind": kind})["scores.csv"].iloc[0]
    assert score.score_low > score.baseline


def test_an_approximate_or_singular_fit_is_said_to_be_so(tmp_path):
    data = {"dataset": "diabetes", "rows": 100}
    tables = run(tmp_path, data=data, solver="nystrom", centers=20, kernel={"gamma": 0.1})
    assert tables["scores.csv"].solver[0] == "nystrom"
    assert tables["notes.csv"].note.str.contains("approximate").any()
    tables = run(tmp_path, data=data, kernel={"kind": "linear"}, alpha=0)
    assert tables["notes.csv"].note.str.contains("singular").any()
    assert "selection.csv" not in tables
    tables = run(tmp_path, data=data, kernel={"kind": "linear"}, alpha=[0, 1])
    assert tables["notes.csv"].note.str.contains(r"singular or indefinite at alphas \[0.0\]").any()


def test_the_interval_of_the_rmse_covers_the_truth():
    errors = np.random.default_rng(0).normal(0, 2, (400, 200))
    intervals = pd.DataFrame(
        [scores.rmse(row, np.arange(200)) for row in errors],
        columns=["score", "score_low", "score_high"],
    )
    assert ((intervals.score_low < 2) & (intervals.score_high > 2)).mean() == pytest.approx(
        0.95, abs=0.03
    )


def test_the_estimated_time_counts_each_split_and_each_decomposition():
    def seconds(gammas, **settings):
        kernel = {"kind": "rbf", "gamma": [2.0**k for k in range(gammas)]}
        spec = parse(RlsSpec, {"data": {"dataset": "diabetes"}, "kernel": kernel} | settings)
        return RlsStudy(spec, 0).estimate.cpu_seconds

    rows, features = 354, 10  # of the 442 rows, those that train
    one_matrix = costs.seconds_of_flops(rows**2 * radial_entry_cost("rbf", features))
    assert seconds(5) - seconds(2) == pytest.approx(3 * (one_matrix + costs.spectrum_seconds(rows)))
    assert seconds(2, alpha=[1, 2]) == seconds(2, alpha=[1, 2, 3, 4])
    assert seconds(2, splits=7) == pytest.approx(7 * seconds(2))
