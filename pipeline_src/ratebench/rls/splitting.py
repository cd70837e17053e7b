"""The splits of a search. Copies of a row, and the rows of a group, stay on one side of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from ratebench.data.holdout import hold_out
from ratebench.data.units import first_rows, units_of
from ratebench.errors import InputError
from ratebench.kernels.functions import loaded
from ratebench.kernels.sparse import as_matrix
from ratebench.rls.solvers.system import System

VALIDATION_FRACTION = 0.2

Fold = tuple[np.ndarray, np.ndarray]
"""Positions of the rows to fit, and of the rows to score."""


@dataclass(frozen=True)
class Sample:
    """What a search splits its rows by. X and `groups` are as the user gave them."""

    X: Any
    y: np.ndarray
    groups: Any
    classes: np.ndarray | None = None
    """Each row's class, as a position."""

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        return None if self.groups is None else _numbered(self.groups, len(self.y))


def _numbered(groups: Any, rows: int) -> np.ndarray:
    labels = np.asarray(loaded(groups), object)
    if labels.shape not in ((rows,), (rows, 1)):
        problem = f"must have one label for each of the {rows:,} rows; its shape is {labels.shape}"
        raise InputError(problem, ("groups",))
    numbers = pd.factorize(labels.ravel())[0]
    if (numbers < 0).any():
        raise InputError(f"row {numbers.argmin()} has no label; fill it in", ("groups",))
    return numbers


def find_units(system: System, groups: np.ndarray | None) -> np.ndarray:
    """Each row's unit, as in `data.units`, or −1 for a row of no weight."""
    used, units = np.flatnonzero(system.weights), np.full(system.n, -1)
    some = system if len(used) == system.n else system.subset(used)
    # Equal rows have equal rows of a precomputed kernel, but for their numbers and rounding.
    rows = (
        some.rows[:, 1:].astype(np.float32) if some.kernel.is_precomputed else as_matrix(some.rows)
    )
    units[used] = units_of(rows, some.targets, None if groups is None else groups[used])
    if not units.max():
        raise InputError(
            "the search holds out whole groups, so it needs 2 or more among its rows", ("groups",)
        )
    return units


def validation_split(units: np.ndarray, classes: np.ndarray | None, seed: int) -> Fold:
    """A random split, in which the classes keep their shares."""
    used, random = np.flatnonzero(units >= 0), np.random.default_rng(seed)
    strata = None if classes is None else classes[used]
    held_out = hold_out(units[used], strata, VALIDATION_FRACTION, random)
    if not held_out.any():  # Each unit is the last of some class.
        held_out = hold_out(units[used], None, VALIDATION_FRACTION, random)
    return used[~held_out], used[held_out]


def cross_validation(cv: Any, sample: Sample, units: np.ndarray, seed: int) -> list[Fold]:
    """The splits of scikit-learn's `cv`. Those that the user lists are taken as they are."""
    groups, classifies = sample.group_numbers, sample.classes is not None
    if groups is not None and isinstance(cv, Integral):
        splitter = (StratifiedGroupKFold if classifies else GroupKFold)(cv)
    else:
        splitter = check_cv(cv, sample.y, classifier=classifies)
    labels = None if _ignores_groups(splitter) else loaded(sample.groups)
    given = splitter.split(sample.X, sample.y, labels)
    splits = [_read_split(split, units >= 0) for split in given]
    if isinstance(cv, Integral) or hasattr(cv, "split"):
        splits = list(_made_whole(splits, units, seed))
    elif groups is not None and any(np.isin(groups[b], groups[a]).any() for a, b in splits):
        problem = "a split has rows of one group on both sides"
        raise InputError(f"{problem}; use a splitter such as GroupKFold", ("cv",))
    if not splits:
        raise InputError("gives no split", ("cv",))
    return splits


def _ignores_groups(splitter: Any) -> bool:
    """Whether the splitter would warn that groups are ignored, though `_made_whole` obeys them.

    A user's own splitter may read groups without declaring so, and always gets them.
    """
    built_in = type(splitter).__module__.startswith("sklearn.")
    return built_in and not get_routing_for_object(splitter).consumes("split", ["groups"])


def _read_split(split: Any, used: np.ndarray) -> Fold:
    try:
        fitted, scored = (np.arange(len(used))[np.asarray(side)] for side in split)
    except (IndexError, TypeError, ValueError) as error:
        problem = f"each split must be two lists of positions among the {len(used):,} rows"
        raise InputError(f"{problem} ({error})", ("cv",)) from None
    fitted, scored = fitted[used[fitted]], scored[used[scored]]
    if not (len(fitted) and len(scored)):
        raise InputError("each side of a split needs a row of positive weight", ("cv",))
    return fitted, scored


def _made_whole(splits: list[Fold], units: np.ndarray, seed: int) -> Iterator[Fold]:
    """A unit that a split cuts goes to the side of one of its rows, which is drawn once."""
    shuffled = np.random.default_rng(seed).permutation(len(units))
    leaders = shuffled[first_rows(units[shuffled])]
    for fitted, scored in splits:
        cut, both = np.intersect1d(units[fitted], units[scored]), np.append(fitted, scored)
        held_out = np.where(
            np.isin(units[both], cut),
            np.isin(units[both], units[np.intersect1d(leaders, scored)]),
            np.arange(len(both)) >= len(fitted),
        )
        if held_out.any() and not held_out.all():
            yield both[~held_out], both[held_out]
