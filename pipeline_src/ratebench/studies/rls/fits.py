"""Compute the records of a cell of an `rls` study."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from ratebench.data.encoder import Encoder, NumericColumn
from ratebench.data.prepare import Prepared, Source
from ratebench.kernels import progress
from ratebench.runtime.cells import Record
from ratebench.saved import to_arrays
from ratebench.studies.rls import selection
from ratebench.studies.rls.calibrating import calibrate
from ratebench.studies.rls.cells import MODEL_PREFIX, Cell
from ratebench.studies.rls.journal import Journal
from ratebench.studies.rls.model import usual_std_rank
from ratebench.studies.rls.probabilities import Calibration
from ratebench.studies.rls.svm_search import class_scores

CURVE_POINTS = 1001


def records(cell: Cell, source: Source, known: dict[str, Record]) -> Iterator[tuple[str, Record]]:
    """Each of the cell's records that is not among the `known` ones, as soon as it is ready."""
    data, (selection_key, *fit_keys) = source.encode(*cell.masks), cell.keys
    if (chosen := known.get(selection_key)) is None:
        stopped = known.get(cell.journal_key, {})
        with _recorded(stopped) as facts:
            journal = Journal(cell.journal_key, cell.name, stopped, facts)
            chosen = selection.select(cell.model, data, cell.metric, cell.seed, journal)
        yield selection_key, facts() | chosen
    earlier = known.get(fit_keys[0], {})
    for refit, key in enumerate(fit_keys):
        if key not in known:
            estimator = selection.estimator(cell.model, data, cell.seed, chosen)
            with progress.step("final fit", units=0):
                record = _fit(estimator, _with_held_out_rows(data) if refit else data)
            with progress.step("predicting", units=0):
                record |= {} if refit else _predictions(estimator, data)
                record |= _curve(estimator, data) if cell.split == 1 and not refit else {}
                record |= _saved(estimator, data, cell.seed, earlier) if cell.split == 1 else {}
            yield key, (earlier := record)
    progress.note("")


def all_records(cell: Cell, source: Source, known: dict[str, Record]) -> dict[str, Record]:
    return dict(records(cell, source, known))


def _saved(estimator: Any, data: Prepared, seed: int, earlier: Record) -> Record:
    """The arrays of a model's file. A refit takes the calibration of the `earlier` fit."""
    arrays = to_arrays(estimator)
    if data.classes is not None:
        stored = {name.removeprefix(MODEL_PREFIX): array for name, array in earlier.items()}
        with warnings.catch_warnings(action="ignore"):  # The fit itself has given them.
            found = Calibration.from_arrays(stored) or calibrate(estimator, data, seed)
        arrays |= found.to_arrays()
    return {MODEL_PREFIX + name: array for name, array in arrays.items()}


def _with_held_out_rows(data: Prepared) -> Prepared:
    """The data with all rows for training, in the encoding that the parameters were chosen for."""
    stack: Any = sparse.vstack if sparse.issparse(data.X_train) else np.vstack
    rows = stack([data.X_train, data.X_test])
    return replace(data, X_train=rows, y_train=np.append(data.y_train, data.y_test))


@contextmanager
def _recorded(earlier: Record) -> Iterator[Callable[[], Record]]:
    """Yields a function that gives the time and the solvers' warnings, with `earlier` ones."""
    start = time.perf_counter() - float(earlier.get("seconds", 0))

    def facts() -> Record:
        relevant = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
        said = [*earlier.get("warnings", ()), *(str(w.message).rstrip(".") for w in relevant)]
        seconds = time.perf_counter() - start
        return {"seconds": np.array(seconds), "warnings": np.array(list(dict.fromkeys(said)), str)}

    with warnings.catch_warnings(record=True, action="always") as caught:
        yield facts


def _fit(estimator: Any, data: Prepared) -> Record:
    with warnings.catch_warnings(action="ignore"):  # Loading the compiled code is not timed.
        clone(estimator).fit(data.X_train[:2], [0, 1])
    with _recorded({}) as so_far:
        estimator.fit(data.X_train, data.in_labels(data.y_train))
    is_svm = hasattr(estimator, "support_")
    facts = {
        "solver": "svm" if is_svm else estimator.solver_,
        "residual": estimator.gap_ if is_svm else estimator.residual_,
        "iterations": np.sum(estimator.n_iter_),
        "centres": len(estimator.support_ if is_svm else estimator.dual_coef_),
    }
    return so_far() | {name: np.array(value) for name, value in facts.items()}


def _predictions(estimator: Any, data: Prepared) -> Record:
    """The predictions for the held-out rows, with all that the tables need to know of the split."""
    record = {
        "row": data.test_rows,
        "actual": data.in_labels(data.y_test),
        "units": data.units_test,
        "features": np.array(data.X_train.shape[1]),
    }
    if data.classes is not None:
        guess = np.array(data.classes[np.bincount(data.y_train).argmax()])
        scores = class_scores(estimator, data.X_test, data.classes)
        record |= {"classes": data.classes, "scores": scores}
        return record | {"predicted": estimator.predict(data.X_test), "guess": guess}
    predicted, std = _with_std(estimator, data.X_test)
    noise, guess = np.array(estimator.noise_std_), np.array(data.y_train.mean())
    return record | {"predicted": predicted, "std": std, "noise_std": noise, "guess": guess}


def _curve(estimator: Any, data: Prepared) -> Record:
    """The fitted function on a grid, where there is one numeric feature."""
    if data.classes is not None or not isinstance(data.encoder, Encoder):
        return {}
    column, *others = data.encoder.columns
    if others or not isinstance(column, NumericColumn):
        return {}
    encoded = data.X_train[:, 0]
    grid = np.linspace(encoded.min(), encoded.max(), CURVE_POINTS)
    fitted, std = _with_std(estimator, grid[:, None])
    x, points = column.decode(grid), column.decode(encoded)
    return {"curve_x": x, "curve": fitted, "curve_std": std, "points_x": points}


def _with_std(estimator: Any, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    return estimator.predict(rows, return_std=True, std_rank=usual_std_rank(estimator))
