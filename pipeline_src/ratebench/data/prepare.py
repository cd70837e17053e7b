"""Split a table into training and held-out rows, and encode both by the training rows alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ratebench.data.columns import find_column
from ratebench.data.datasets import SINE_TEST_ROWS, load
from ratebench.data.encoder import Encoder, describe_gaps, fit_encoder
from ratebench.data.numbers import spell
from ratebench.data.spec import Column, DataSpec
from ratebench.data.tables import Table
from ratebench.errors import InputError

MAX_CLASSES = 1000
Task = Literal["regression", "classification", "auto"]


@dataclass(frozen=True)
class Prepared:
    X_train: np.ndarray
    """(training rows, encoded features), float64."""
    X_test: np.ndarray
    y_train: np.ndarray
    """(training rows,): floats in the target's units, or indices into `classes`."""
    y_test: np.ndarray
    classes: np.ndarray | None
    """The sorted labels, as numbers or as text. None for regression."""
    groups_train: np.ndarray | None
    """(training rows,): the text of the column that was set aside."""
    test_rows: np.ndarray
    """Positions of the held-out rows in the table."""
    encoder: Encoder
    target_name: str
    columns: list[str]
    """The names of all the table's columns, in order."""
    notes: list[str]

    @property
    def feature_names(self) -> list[str]:
        return self.encoder.feature_names

    def in_labels(self, y: np.ndarray) -> np.ndarray:
        """Targets as the table has them: class indices become labels again."""
        return y if self.classes is None else self.classes[y]


def prepare(
    spec: DataSpec,
    test_fraction: float,
    seed: int,
    *,
    task: Task = "auto",
    set_aside: Column | None = None,
) -> Prepared:
    """`set_aside` names a column, such as a site id, that groups the rows and is no feature."""
    table = load(spec)
    features, groups = table.features, None
    if set_aside is not None:
        name = find_column(table.columns, set_aside, "column")
        if name not in features:
            raise InputError(f"'{name}' is the target or is ignored; choose another", ("column",))
        features, groups = features.drop(columns=name), features[name]

    rng = np.random.default_rng(seed)
    rows, notes = _usable_rows(table, spec, rng)
    classes, y = _encode_target(table, rows, task)
    if spec.dataset == "sine":
        held_out = (rows >= len(rows) - SINE_TEST_ROWS) & (test_fraction > 0)
    else:
        held_out = _hold_out(y if classes is not None else np.zeros(len(y)), test_fraction, rng)
    kept = ~held_out if spec.dataset != "sine" else rows < len(rows) - SINE_TEST_ROWS
    train, test = rows[kept], rows[held_out]
    if len(train) < 2 or (test_fraction > 0 and not len(test)):
        raise InputError(f"{len(rows)} usable rows are too few to both train and test on")

    encoder, encoding_notes = fit_encoder(features.iloc[train], spec.standardize)
    aim = "a number" if classes is None else f"one of {len(classes)} classes"
    summary = (
        f"The target '{table.target_name}' is {aim}; {len(train):,} rows are for training "
        f"and {len(test):,} are held out."
    )
    gaps = describe_gaps(encoder, features.iloc[rows])
    return Prepared(
        X_train=encoder.transform(features.iloc[train]),
        X_test=encoder.transform(features.iloc[test]),
        y_train=y[kept],
        y_test=y[held_out],
        classes=classes,
        groups_train=None if groups is None else _group_labels(groups, train),
        test_rows=test,
        encoder=encoder,
        target_name=table.target_name,
        columns=table.columns,
        notes=[summary, *table.notes, *notes, *encoding_notes, *gaps],
    )


def _usable_rows(
    table: Table, spec: DataSpec, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    rows, notes = np.flatnonzero(pd.notna(table.y)), []
    if not len(rows):
        raise InputError(f"the target '{table.target_name}' has no values", ("target",))
    if len(rows) < len(table.y):
        notes.append(f"Rows without a target were dropped: {len(table.y) - len(rows):,}.")
    if spec.rows and spec.rows < len(rows) and spec.dataset != "sine":
        notes.append(f"{spec.rows:,} of the {len(rows):,} rows were drawn at random.")
        rows = np.sort(rng.choice(rows, spec.rows, replace=False))
    return rows, notes


def _encode_target(
    table: Table, rows: np.ndarray, task: Task
) -> tuple[np.ndarray | None, np.ndarray]:
    y, name = table.y[rows], table.target_name
    is_text = y.dtype == object
    if is_text and task == "regression":
        problem = f"the target '{name}' holds text such as {y[0]!r:.40}"
        raise InputError(f"{problem}, but regression needs numbers; set target", ("target",))
    classes, indices = np.unique(y.astype(str) if is_text else y, return_inverse=True)
    if task == "regression" or (task == "auto" and not is_text and len(classes) != 2):
        return None, y
    if not 2 <= len(classes) <= min(MAX_CLASSES, max(len(y) // 2, 2)):
        raise InputError(
            f"the target '{name}' has {len(classes):,} different values in {len(y):,} rows, but "
            f"classification needs 2 to {MAX_CLASSES:,} classes that repeat; set target",
            ("target",),
        )
    whole = not is_text and (np.abs(classes) < 2**53).all() and (classes % 1 == 0).all()
    return classes.astype(np.int64) if whole else classes, indices


def _hold_out(strata: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about `fraction` of each stratum's rows. Each stratum keeps a training row."""
    order = rng.permutation(len(strata))
    shuffled = pd.Series(strata[order]).groupby(strata[order])
    rank, size = shuffled.cumcount().to_numpy(), shuffled.transform("size").to_numpy()
    # Taking the rows in order of their relative rank draws on every stratum in proportion.
    priority = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    count = max(round(fraction * len(strata)), 1) if fraction else 0
    chosen = np.argsort(priority, kind="stable")[: min(count, np.isfinite(priority).sum())]
    held_out = np.zeros(len(strata), bool)
    held_out[order[chosen]] = True
    return held_out


def _group_labels(groups: pd.Series, train: np.ndarray) -> np.ndarray:
    if groups.hasnans:
        row = int(np.argmax(groups.isna())) + 1
        problem = f"row {row} has no value in column '{groups.name}'"
        raise InputError(f"{problem}, so it belongs to no node; fill it in", ("column",))
    return np.array([spell(value) for value in groups.iloc[train].tolist()])
