"""The table that a config's `data` section names."""

import numpy as np
import pandas as pd

from ratebench.data.files import naming
from ratebench.data.formats import from_frame, read_raw
from ratebench.data.spec import DataSpec
from ratebench.data.tables import Table, select

SINE_ROWS = 2048
SINE_TEST_ROWS = 1000


def sine(x: np.ndarray) -> np.ndarray:
    """The function that Rivas's slides fit: sin³(πx)."""
    return np.sin(np.pi * x) ** 3


def load(spec: DataSpec) -> Table:
    if spec.path is None:
        frame = _sine(spec.rows or SINE_ROWS) if spec.dataset == "sine" else _bundled(spec)
        return select(from_frame(frame), spec)
    with naming(spec.path):
        return select(read_raw(spec.path, spec), spec)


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
