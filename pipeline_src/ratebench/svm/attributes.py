"""The attributes of scikit-learn's SVC that follow from what a fitted KernelSVC stores."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from ratebench.kernels.chunks import slices


def like_svc(matrix: Any) -> Any:
    """The matrix in the sparse type that scikit-learn is configured to give."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(matrix) if wants_array else sparse.csr_matrix(matrix)


def as_dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class SvcAttributes:
    kernel: Any
    converged_: bool
    dual_coef_: Any
    n_features_in_: int
    n_samples_fit_: int
    n_support_: np.ndarray
    support_vectors_: Any

    @property
    def coef_(self) -> Any:
        """The weight vector of each pair (pairs, d), for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ exists only for the linear kernel")
        check_is_fitted(self)
        owned, count = slices(self.n_support_.tolist()), len(self.n_support_)
        terms = [self.dual_coef_[:, own] @ self.support_vectors_[own] for own in owned]
        is_sparse = sparse.issparse(terms[0])
        joined = sparse.vstack(terms, format="csr") if is_sparse else np.vstack(terms)
        first, second = np.triu_indices(count, 1)
        weights = joined[first * (count - 1) + second - 1] + joined[second * (count - 1) + first]
        return like_svc(weights) if is_sparse else weights

    @property
    def fit_status_(self) -> int:
        """0 if the fit converged, and 1 if it stopped early."""
        return int(not self.converged_)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        """The shape of the training rows."""
        return self.n_samples_fit_, self.n_features_in_

    @property
    def probA_(self) -> np.ndarray:
        """Empty, as in an SVC that gives no probabilities."""
        check_is_fitted(self)
        return np.empty(0)

    probB_ = probA_
