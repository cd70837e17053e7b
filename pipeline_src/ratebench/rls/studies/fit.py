"""The `rls` study: select α and γ, fit, score on held-out rows, and keep the model."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ratebench.data.datasets import sine
from ratebench.data.encoder import NumericColumn
from ratebench.data.new_rows import Schema
from ratebench.data.prepare import Prepared, prepare
from ratebench.errors import under_key
from ratebench.rls.estimators import KernelRLS, KernelRLSClassifier, KernelRLSCV
from ratebench.rls.saved import from_arrays, to_arrays
from ratebench.rls.studies import costs, scores, selection
from ratebench.rls.studies.fit_spec import Study
from ratebench.rls.studies.model import Model
from ratebench.runtime.cells import Estimate, Record, Store
from ratebench.runtime.keys import digest, file_digest, source_digest

_SOURCES = (
    "data/*.py",
    "rls/*.py",
    "rls/solvers/*.py",
    "rls/studies/fit.py",
    "rls/studies/selection.py",
)
TABLE_SOURCES = (*_SOURCES, "rls/studies/model.py", "rls/studies/scores.py")

CURVE_POINTS = 1001
MAX_POINTS = 2048
_MODEL = "model_"
_CANDIDATE = ["gamma", "alpha", "error", "method"]


def _prepare(study: Study, seed: int) -> Prepared:
    with under_key("data"):
        return prepare(study.data, study.test_fraction, seed, task=study.task)


def check(study: Study, seed: int) -> None:
    _prepare(study, seed)


def input_files(study: Study) -> list[Path]:
    return study.data.files()


def cell_keys(study: Study, seed: int) -> list[str]:
    """The keys of the selection, of the fit that is scored and, if asked for, of the refit."""
    settings = study.model_dump(mode="json", exclude={"data": {"path"}, "refit": True})
    contents = [file_digest(path) for path in study.data.files()]
    shared = digest(settings, contents, seed, source_digest(*_SOURCES))
    stages = ["selection", "fit", "refit"] if study.refit else ["selection", "fit"]
    return [digest("rls", stage, shared) for stage in stages]


def estimate(study: Study) -> Estimate:
    rows, features = _prepare(study, 0).X_train.shape
    gammas = 5 if selection.searches_gamma(study) else len(study.kernel.gamma or [None])
    fits = 1 + study.refit + gammas * (len(study.alpha) + 1)
    seconds, memory = costs.of_fit(study.solver, rows, features, study.centers)
    # Leave-one-out decomposes the whole kernel matrix, in three arrays of its size.
    memory = max(memory, 3 * 8 * min(rows, KernelRLSCV().loo_limit) ** 2)
    return Estimate(2 + study.refit, fits * seconds, memory, costs.WORKER_BYTES)


def compute(study: Study, seed: int, store: Store) -> None:
    keys = cell_keys(study, seed)
    selection_key, fit_key = keys[:2]
    if not (missing := store.missing(keys)):
        return
    data = _prepare(study, seed)
    if selection_key in missing:
        with _recorded() as record:
            candidates = selection.select(study, data, seed)
        columns = {name: np.array(candidates[name].tolist()) for name in _CANDIDATE}
        store.put({selection_key: record | columns})
    candidates = _candidates(store.get(selection_key))
    chosen = candidates[candidates.selected].iloc[0]
    if fit_key in missing:
        store.put({fit_key: _fit(study, data, seed, chosen)})
    if study.refit and keys[2] in missing:
        store.put({keys[2]: _fit(study, _with_held_out_rows(data), seed, chosen)})


def _with_held_out_rows(data: Prepared) -> Prepared:
    """The encoding stays that of the training rows, for which α and γ were selected."""
    return replace(
        data,
        X_train=np.vstack([data.X_train, data.X_test]),
        y_train=np.append(data.y_train, data.y_test),
    )


@contextmanager
def _recorded() -> Iterator[dict[str, np.ndarray]]:
    """Filled, when the block ends, with its time and with what the solvers warned of."""
    record: dict[str, np.ndarray] = {}
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield record
    record["seconds"] = np.array(time.perf_counter() - start)
    relevant = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    said = dict.fromkeys(str(warning.message).rstrip(".") for warning in relevant)
    record["warnings"] = np.array(list(said), str)


def _candidates(record: Record) -> pd.DataFrame:
    candidates = pd.DataFrame({name: record[name] for name in _CANDIDATE})
    return candidates.assign(selected=candidates.index == candidates.error.fillna(np.inf).idxmin())


def _fit(study: Study, data: Prepared, seed: int, chosen: pd.Series) -> Record:
    estimator = (KernelRLS if data.classes is None else KernelRLSClassifier)(
        alpha=float(chosen.alpha), gamma=float(chosen.gamma), **selection.settings(study, seed)
    )
    with _recorded() as record:
        estimator.fit(data.X_train, data.in_labels(data.y_train))
    arrays = {_MODEL + name: array for name, array in to_arrays(estimator).items()}
    return record | arrays | {"predicted": estimator.predict(data.X_test)}


def _model(study: Study, data: Prepared, fit: Record) -> Model:
    arrays = {k.removeprefix(_MODEL): array for k, array in fit.items() if k.startswith(_MODEL)}
    schema = Schema(data.encoder, data.columns, data.target_name, list(study.data.missing))
    return Model(from_arrays(arrays), schema)


def tabulate(study: Study, seed: int, store: Store) -> dict[str, pd.DataFrame | bytes]:
    data = _prepare(study, seed)
    search, *fits = map(store.get, cell_keys(study, seed))
    models = [_model(study, data, each) for each in fits]
    fit, model = fits[0], models[0]
    candidates = _candidates(search)
    if study.kernel.kind == "linear":
        candidates["gamma"] = np.nan
    notes = [
        *data.notes,
        *_selection_notes(study, candidates, float(search["seconds"])),
        *(f"During selection: {warning}." for warning in search["warnings"][:5]),
        *dict.fromkeys(f"In the final fit: {said}." for each in fits for said in each["warnings"]),
        _saved_note(study, data),
    ]
    actual = data.in_labels(data.y_test)
    tables: dict[str, pd.DataFrame | bytes] = {
        "scores.csv": _scores(study, data, model, candidates[candidates.selected].iloc[0], fit),
        "predictions.csv": pd.DataFrame(
            {"row": data.test_rows, "actual": actual, "predicted": fit["predicted"]}
        ),
        "notes.csv": pd.DataFrame({"note": notes}),
        "model.npz": models[-1].to_bytes(),
    }
    if len(candidates) > 1:
        tables["selection.csv"] = candidates
    return tables | _curve(study, data, model)


def _scores(
    study: Study, data: Prepared, model: Model, chosen: pd.Series, fit: Record
) -> pd.DataFrame:
    actual = data.in_labels(data.y_test)
    if data.classes is None:
        score, guess = scores.rmse, data.y_train.mean()
    else:
        score, guess = scores.accuracy, data.classes[np.bincount(data.y_train).argmax()]
    row = {
        "n_train": len(data.y_train),
        "n_test": len(actual),
        "alpha": chosen.alpha,
        "solver": model.estimator.solver_,
        **score(actual, fit["predicted"]),
        "seconds": float(fit["seconds"]),
        "baseline": score(actual, guess)["score"],
        "task": "regression" if data.classes is None else "classification",
        "target": data.target_name,
        "features": len(data.feature_names),
        "kernel": study.kernel.kind,
        "gamma": chosen.gamma,
        "residual": model.estimator.residual_,
        "iterations": model.estimator.n_iter_,
    }
    return pd.DataFrame([row])


def _saved_note(study: Study, data: Prepared) -> str:
    training, everything = len(data.y_train), len(data.y_train) + len(data.y_test)
    start = "The study's model.npz, which ratebench.load_model opens,"
    if study.refit:
        return f"{start} was fitted again on all {everything:,} rows, after the scores were taken."
    return f"{start} was fitted on the {training:,} training rows. Set refit: true to use all."


def _selection_notes(study: Study, candidates: pd.DataFrame, seconds: float) -> Iterator[str]:
    if study.solver == "nystrom":
        yield f"The nystrom solver is approximate: it uses at most {study.centers:,} centres."
    if len(candidates) == 1:
        return
    chosen = candidates[candidates.selected].iloc[0]
    yield (
        f"{len(candidates)} candidates were compared by {chosen.method} on the training rows, "
        f"in {seconds:,.1f} s."
    )
    for name, symbol in (("alpha", "α"), ("gamma", "γ")):
        tried = candidates[name]
        if tried.nunique() > 1 and chosen[name] in (tried.min(), tried.max()):
            end = "smallest" if chosen[name] == tried.min() else "largest"
            yield f"The selected {symbol} is the {end} candidate; a wider range may do better."


def _curve(study: Study, data: Prepared, model: Model) -> dict[str, pd.DataFrame]:
    """The fitted function and its training points, where there is one numeric feature."""
    column, *others = data.encoder.columns
    if others or data.classes is not None or not isinstance(column, NumericColumn):
        return {}
    encoded = data.X_train[:, 0]
    grid = np.linspace(encoded.min(), encoded.max(), CURVE_POINTS)
    x, stride = column.decode(grid), -(-len(encoded) // MAX_POINTS)
    truth = sine(x) if study.data.dataset == "sine" else np.nan
    fitted = model.estimator.predict(grid[:, None])
    return {
        "fit.csv": pd.DataFrame({"x": x, "fitted": fitted, "truth": truth}),
        "points.csv": pd.DataFrame({"x": column.decode(encoded), "y": data.y_train})[::stride],
    }
