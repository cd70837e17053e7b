"""The formats of stored estimators, and the one migration from each to the next.

An estimator is stored as arrays, alone or in a study's model.npz, or as a pickle. Each of these
passes its parameters and attributes through `upgrade`. Pickles also name their classes, so a class
stays importable from every module that has defined it.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

from ratebench.errors import InputError

FORMAT = 3
"""The format that is written. When a key is new or changes, raise it and add to `_UPGRADES`."""
FORMAT_KEY = "estimator_format"
UNNUMBERED = 1
"""The format assumed of a pickle with no number. No step undoes what a later format has stored."""


def check_format(found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"the model has format {found}, and this version of ratebench reads up to {newest}; "
            "upgrade ratebench"
        )


def upgrade(kind: type, stored: dict[str, Any], found: int) -> dict[str, Any]:
    """Today's parameters and attributes of an estimator, from those stored in format `found`."""
    check_format(found, FORMAT)
    state = dict(stored)
    for version in range(found, FORMAT):
        _UPGRADES[version](kind, state)
    return state


def _from_format_1(kind: type, state: dict[str, Any]) -> None:
    """Format 2 adds parameters. These values do what format 1 did without them."""
    _add_parameters(kind, state, alpha_per_target=False, learn_limit=2000, class_weight=None)


def _from_format_2(kind: type, state: dict[str, Any]) -> None:
    """Format 3 adds parameters, the kernel and scales in use, and deviations for variances."""
    _add_parameters(kind, state, verbose=False, random_state=None, cache_size=200, shrinking=True)
    _add_parameters(kind, state, probability=False)
    if "selection_" in state:
        state.setdefault("kernel_", state["kernel"])
        state.setdefault("nu_", state["nu"])
    if "X_fit_" in state:
        given = state["length_scale"]
        state.setdefault("length_scale_", None if isinstance(given, str) else given)
    for name in ("signal", "noise"):
        if f"{name}_variance_" in state:
            state[f"{name}_std_"] = np.sqrt(state.pop(f"{name}_variance_"))


def _add_parameters(kind: type, state: dict[str, Any], **added: Any) -> None:
    for name in added.keys() & signature(kind).parameters:
        state.setdefault(name, added[name])


_UPGRADES: dict[int, Callable[[type, dict[str, Any]], None]] = {
    1: _from_format_1,
    2: _from_format_2,
}
