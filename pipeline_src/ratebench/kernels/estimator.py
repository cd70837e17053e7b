"""What the kernel estimators share: how they read rows, labels and weights."""

from numbers import Integral
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from ratebench.errors import InputError
from ratebench.kernels import formats, precomputed
from ratebench.kernels.functions import Kernel, KernelFunction, loaded
from ratebench.kernels.inputs import check_choice, lazy_rows, read_numbers
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import as_matrix, wrap_sparse


class KernelEstimator(BaseEstimator):
    kernel: str | KernelFunction
    degree: float
    coef0: float
    nu: float
    gamma_: float

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {formats.FORMAT_KEY: formats.FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        found = state.pop(formats.FORMAT_KEY, formats.UNNUMBERED)
        super().__setstate__(formats.upgrade(type(self), state, found))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == PRECOMPUTED
        tags.input_tags.sparse = self.kernel != PRECOMPUTED
        return tags

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma_, self.degree, self.coef0, self.nu)

    def _read_rows(self, X: Any, *, reset: bool, lazy: bool) -> Any:
        """X as float64 rows: an array, SparseRows or, if `lazy`, a dask input's own array.

        A precomputed matrix is too large to load, so it always stays lazy.
        """
        given = self.kernel == PRECOMPUTED
        if (lazy or given) and dask.is_dask_collection(X):
            rows = lazy_rows(X)
            stand_in = np.zeros((1, rows.shape[1])) if isinstance(X, da.Array) else X.head(0)
            validate_data(self, stand_in, reset=reset, ensure_min_samples=0)
        else:
            form = {"dtype": np.float64, "order": "C", "accept_sparse": not given and "csr"}
            rows = validate_data(self, loaded(X), reset=reset, **form)
        if not given:
            return wrap_sparse(rows)
        if reset:
            precomputed.check_training_matrix(rows)
        return precomputed.numbered(rows)

    def _kept(self, rows: Any) -> Any:
        """What a fitted model keeps of these training rows: a copy, which needs no cluster."""
        return as_matrix(loaded(self._kernel().as_centres(rows))).copy()

    def _read_labels(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The sorted classes, and each row's position among them."""
        labels = validate_data(self, y=loaded(y))
        if labels.dtype == object and all(isinstance(label, Integral) for label in labels):
            labels = np.array(labels.tolist())
        check_classification_targets(labels)
        classes, index = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            found = f"one class, {classes[0]}" if len(classes) else "none"
            raise InputError(f"needs 2 or more classes, and holds {found}", ("y",))
        return classes, index


def read_weights(sample_weight: Any, rows: Any, targets: np.ndarray) -> np.ndarray:
    """One weight for each row, after checking that the targets match the rows too."""
    check_consistent_length(rows, targets)
    if sample_weight is None:
        return np.ones(len(targets))
    weights = read_numbers("sample_weight", loaded(sample_weight), len(targets), "rows")
    if not weights.any():
        raise InputError("every weight is zero; at least one must be positive", ("sample_weight",))
    return weights


def read_class_weights(class_weight: Any, classes: np.ndarray, index: np.ndarray) -> np.ndarray:
    """One weight for each class, from None, "balanced" or a dict by label."""
    if isinstance(class_weight, str):
        check_choice("class_weight", class_weight, ("balanced",))
    elif not (class_weight is None or isinstance(class_weight, dict)):
        problem = f"must be None, 'balanced' or a dict by label, not {class_weight!r:.60}"
        raise InputError(problem, ("class_weight",))
    weights = compute_class_weight(class_weight, classes=classes, y=classes[index])
    return read_numbers("class_weight", weights).copy()


def labels_at(classes: np.ndarray, index: Any) -> Any:
    """The labels at these positions: lazy if they are."""
    if isinstance(index, da.Array):
        return index.map_blocks(classes.take, meta=classes[:0])
    return classes[index]
