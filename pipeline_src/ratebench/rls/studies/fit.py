"""The `rls` study: select α and γ, fit, score on held-out rows, and keep the model."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
    """The keys of the selection and of the final fit."""
    settings = study.model_dump(mode="json", exclude={"data": {"path"}})
    contents = [file_digest(path) for path in study.data.files()]
    shared = digest(settings, contents, seed, source_digest(*_SOURCES))
    return [digest("rls", stage, shared) for stage in ("selection", "fit")]


def estimate(study: Study) -> Estimate:
    rows, features = _prepare(study, 0).X_train.shape
    gammas = 5 if selection.searches_gamma(study) else len(study.kernel.gamma or [None])
    fits = 1 + gammas * (len(study.alpha) + 1)
    seconds, memory = costs.of_fit(study.solver, rows, features, study.centers)
    # Leave-one-out decomposes the whole kernel matrix, in three arrays of its size.
    memory = max(memory, 3 * 8 * min(rows, KernelRLSCV().loo_limit) ** 2)
    return Estimate(2, fits * seconds, memory, costs.WORKER_BYTES)


def compute(study: Study, seed: int, store: Store) -> None:
    selection_key, fit_key = cell_keys(study, seed)
    if not (missing := store.missing([selection_key, fit_key])):
        return
    data = _prepare(study, seed)
    if selection_key in missing:
        with _recorded_warnings() as said:
            candidates = selection.select(study, data, seed)
        record = {name: np.array(candidates[name].tolist()) for name in _CANDIDATE}
        store.put({selection_key: record | {"warnings": np.array(said, str)}})
    if fit_key in missing:
        candidates = _candidates(store.get(selection_key))
        store.put({fit_key: _fit(study, data, seed, candidates[candidates.selected].iloc[0])})


@contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    """What the solvers warn of belongs in the report. The list is filled when the block ends."""
    said: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield said
    relevant = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    said += dict.fromkeys(str(warning.message).rstrip(".") for warning in relevant)


def _candidates(record: Record) -> pd.DataFrame:
    candidates = pd.DataFrame({name: record[name] for name in _CANDIDATE})
    return candidates.assign(selected=candidates.index == candidates.error.fillna(np.inf).idxmin())


def _fit(study: Study, data: Prepared, seed: int, chosen: pd.Series) -> Record:
    estimator = (KernelRLS if data.classes is None else KernelRLSClassifier)(
        alpha=float(chosen.alpha), gamma=float(chosen.gamma), **selection.settings(study, seed)
    )
    with _recorded_warnings() as said:
        start = time.perf_counter()
        estimator.fit(data.X_train, data.in_labels(data.y_train))
        seconds = time.perf_counter() - start
    record = {_MODEL + name: array for name, array in to_arrays(estimator).items()}
    return record | {
        "predicted": estimator.predict(data.X_test),
        "seconds": np.array(seconds),
        "warnings": np.array(said, str),
    }


def tabulate(study: Study, seed: int, store: Store) -> dict[str, pd.DataFrame | bytes]:
    data = _prepare(study, seed)
    search, fit = map(store.get, cell_keys(study, seed))
    arrays = {k.removeprefix(_MODEL): array for k, array in fit.items() if k.startswith(_MODEL)}
    schema = Schema(data.encoder, data.columns, data.target_name, list(study.data.missing))
    model = Model(from_arrays(arrays), schema)
    candidates = _candidates(search)
    if study.kernel.kind == "linear":
        candidates["gamma"] = np.nan
    notes = [
        *data.notes,
        *_selection_notes(study, candidates),
        *(f"During selection: {warning}." for warning in search["warnings"][:5]),
        *(f"In the final fit: {warning}." for warning in fit["warnings"]),
    ]
    actual = data.in_labels(data.y_test)
    tables: dict[str, pd.DataFrame | bytes] = {
        "scores.csv": _scores(study, data, model, candidates[candidates.selected].iloc[0], fit),
        "predictions.csv": pd.DataFrame(
            {"row": data.test_rows, "actual": actual, "predicted": fit["predicted"]}
        ),
        "notes.csv": pd.DataFrame({"note": notes}),
        "model.npz": model.to_bytes(),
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


def _selection_notes(study: Study, candidates: pd.DataFrame) -> Iterator[str]:
    if study.solver == "nystrom":
        yield f"The nystrom solver is approximate: it uses at most {study.centers:,} centres."
    if len(candidates) == 1:
        return
    chosen = candidates[candidates.selected].iloc[0]
    yield f"{len(candidates)} candidates were compared by {chosen.method} on the training rows."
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
