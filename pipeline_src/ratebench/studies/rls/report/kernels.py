"""The names of the kernels in a study's tables."""

import pandas as pd

from ratebench.report.words import count

_NAMES = {"rbf": "Gaussian", "laplacian": "Laplacian", "matern": "Matérn"}
_SMOOTHNESS = {0.5: " ½", 1.5: " 3/2", 2.5: " 5/2"}


def kernel_names(rows: pd.DataFrame) -> pd.Series:
    """The kernel of each row of scores.csv or selection.csv, with Matérn's ν where it is known."""
    return rows.kernel.replace(_NAMES) + [_SMOOTHNESS.get(nu, "") for nu in rows.nu]


def kernels_chosen(scores: pd.DataFrame) -> str:
    """One model's kernel, or each of them with the number of splits that chose it."""
    counts = kernel_names(scores).value_counts()
    if len(counts) == 1:
        return counts.index[0]
    return ", ".join(f"{name} in {count(splits, 'split')}" for name, splits in counts.items())
