"""The table that a config's `data` section names."""

import numpy as np
import pandas as pd

from ratebench.data.columns import find_column
from ratebench.data.files import naming
from ratebench.data.formats import from_frame, read_any
from ratebench.data.libsvm import Libsvm
from ratebench.data.raw import RawTable
from ratebench.data.sparse import SparseTable, needs_columns
from ratebench.data.spec import DataSpec
from ratebench.data.tables import DataTable, select_columns

SINE_ROWS = 2048
SINE_TEST_ROWS = 1000
SPARSE_ABOVE_COLUMNS = 100
MOSTLY_ZERO = 0.25


def sine(x: np.ndarray) -> np.ndarray:
    """The function that Rivas's slides fit: sin³(πx)."""
    return np.sin(np.pi * x) ** 3


def load_dense(spec: DataSpec) -> DataTable:
    if spec.path is None:
        frame = _sine(spec.rows or SINE_ROWS) if spec.dataset == "sine" else _bundled(spec)
        return _select(from_frame(frame), spec)
    with naming(spec.path):
        found = read_any(spec.path, spec)
        return _select(found.dense() if isinstance(found, Libsvm) else found, spec)


def load_sparse(spec: DataSpec, only_if_large: bool) -> DataTable | SparseTable:
    """As `load_dense`, but a LIBSVM file that is wide and mostly zero stays sparse."""
    if spec.path is None:
        return load_dense(spec)
    with naming(spec.path):
        found = read_any(spec.path, spec)
        if not isinstance(found, Libsvm):
            return _select(found, spec)
        rows, columns = found.matrix.shape
        thin = columns > SPARSE_ABOVE_COLUMNS and found.matrix.nnz < MOSTLY_ZERO * rows * columns
        if not found.fits_dense or (thin and not only_if_large and not needs_columns(spec)):
            return SparseTable.of(found, spec)
        return _select(found.dense(), spec)


def _select(raw: RawTable, spec: DataSpec) -> DataTable:
    """The selected columns. The column of `groups` stays, even if ignored or a row label."""
    if spec.groups is None:
        return select_columns(raw, spec)
    names = list(raw.frame.columns)
    name = find_column(names, spec.groups, "groups")
    ignore = tuple(each for each in spec.ignore if find_column(names, each, "ignore") != name)
    labels_rows = name in raw.no_features or (raw.has_row_labels and name == names[0])
    categorical = (*spec.categorical, name) if labels_rows else spec.categorical
    return select_columns(
        raw, spec.model_copy(update={"ignore": ignore, "categorical": categorical})
    )


def _sine(rows: int) -> pd.DataFrame:
    """Evenly spaced training points on [−5, 5], then a second even grid to test on."""
    midpoints = -5 + 10 * (np.arange(SINE_TEST_ROWS) + 0.5) / SINE_TEST_ROWS
    x = np.concatenate([np.linspace(-5, 5, rows), midpoints])
    return pd.DataFrame({"x": x, "y": sine(x)})


def _bundled(spec: DataSpec) -> pd.DataFrame:
    from sklearn import datasets

    if spec.dataset == "diabetes":
        # By default scikit-learn scales these features on all rows, held-out ones included.
        bunch = datasets.load_diabetes(as_frame=True, scaled=False)
        return bunch.data.assign(progression=bunch.target)
    bunch = getattr(datasets, f"load_{spec.dataset}")(as_frame=True)
    prefix = "digit " if spec.dataset == "digits" else ""
    return bunch.data.assign(label=[f"{prefix}{bunch.target_names[i]}" for i in bunch.target])
