"""What a diffusion study sweeps. Its grid, tables, claims and figures all follow this list."""

from collections.abc import Collection
from typing import NamedTuple


class SweepAxis(NamedTuple):
    column: str
    """The axis's name in the tables."""
    key: str
    """The axis's name in the config."""
    noun: str
    """The axis's name in a sentence, as in "the risk varies with the network"."""
    counted: tuple[str, str]
    """The singular and the plural after a number, as in "1 network" and "2 networks"."""


AXES = (
    SweepAxis("strategy", "strategies", "strategy", ("strategy", "strategies")),
    SweepAxis("topology", "topologies", "network", ("network", "networks")),
    SweepAxis("noise", "noise", "noise", ("noise profile", "noise profiles")),
    SweepAxis("links", "links", "links", ("kind of links", "kinds of links")),
    SweepAxis("problem", "problems", "problem", ("problem", "problems")),
)

KEY = [axis.column for axis in AXES]
"""The columns that name one learning curve."""
SETTING = KEY[1:]
"""The columns that name the conditions under which strategies are compared."""

Labels = dict[str, str]
"""A label for each column of KEY."""

OWN_DEVIATION = ["msd_own", "msd_own_low", "msd_own_high"]
"""The columns of the deviation from each node's own optimum."""

SKIPPED = "skipped"
"""The status of a strategy in a setting in which it cannot run."""

ONLY_PROBLEM = "default"
"""The label of the problem in a study that has no `problems`."""


def is_fair(cost: str, chosen_keys: Collection[str], chosen_for: str) -> bool:
    """Whether a run may be ranked by a cost of its target: not if it was tuned for something else.

    Steps and weights change no iteration's cost, so the best for one cost are the best for all.
    """
    sends_alike = all(key.startswith(("step.", "weights")) for key in chosen_keys)
    return not chosen_keys or chosen_for == cost or (sends_alike and chosen_for not in ("", "risk"))
