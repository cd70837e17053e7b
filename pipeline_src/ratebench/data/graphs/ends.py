"""Which two columns of a list of links hold its nodes. Where others could, the user must say."""

import re

import pandas as pd

from ratebench.data.encoder import listing
from ratebench.data.graphs import points
from ratebench.data.graphs.reading import node_ids
from ratebench.data.header import link_columns, loose
from ratebench.data.numbers import MISSING_NUMBER, is_number
from ratebench.errors import InputError

_QUANTITY = re.compile(r"w|weights?|cost|dist(ance)?|length|km|capacity|value|count|time(stamp)?")
_CHOOSE = "set source and target to the columns of a link's two nodes"


def find_ends(table: pd.DataFrame, told: bool) -> list[str]:
    """The names of the two columns that hold a link's nodes.

    `told` is whether the user has said that the table is a list of links.
    """
    names = list(table.columns)
    free = [name for name in names if not _QUANTITY.fullmatch(loose(name))]
    named = [[names[i], names[j]] for i, j in link_columns(names)]
    # Beside two other columns, a start and an end are as often times.
    sure = [pair for pair in named if len(free) < 4 or not {"start", "end"} & {*map(loose, pair)}]
    if len(sure) == 1:
        return sure[0]
    ids = {name: _ids(table[name]) for name in names}
    leading = list(ids.values())[:3]
    if not told and (points.has_axes(names) or sum(map(_is_measured, leading)) >= len(leading) - 1):
        remedy = f"set radius, or if they are links, {_CHOOSE}"
        raise InputError(f"these look like node coordinates; {remedy}", ("radius",))
    if not told and len(leading) == 3 and set.union(*leading) <= {"0", "1"}:
        shape = f"{len(table)} rows and {len(names)} columns"
        raise InputError(f"this looks like an adjacency matrix, but it has {shape}")
    if not named and len(free) > 1 and (len(names) == 2 or _only_first_two(table[free], ids)):
        return free[:2]
    problem = f"it is not clear which two of {listing(list(map(repr, names)))} hold the nodes"
    raise InputError(f"{problem}; {_CHOOSE}", ("source",))


def _ids(column: pd.Series) -> set[str]:
    """The column's values, with whole numbers in plain digits."""
    cells = [cell for cell in column.unique().tolist() if cell not in MISSING_NUMBER]
    return set(map(str, node_ids(cells)))


def _is_measured(ids: set[str]) -> bool:
    """Whether the ids are numbers, and some are fractional or negative, as no nodes are."""
    return all(map(is_number, ids)) and not all(map(str.isdecimal, ids))


def _only_first_two(table: pd.DataFrame, ids: dict[str, set[str]]) -> bool:
    """Whether the first two columns can hold nodes, and every further one only a quantity."""
    first, second, *further = (ids[name] for name in table)
    rivals = [each for each in further if not _is_measured(each)]
    if _is_measured(first) or _is_measured(second) or not all(map(is_number, set().union(*rivals))):
        return False
    if not rivals or (len(rivals) == 1 and not any(map(is_number, first | second))):
        return True
    # Whole numbers are weights only if the first two columns share nodes, the first is no mere
    # counter of the rows, and the weights are either constant or found in no other column.
    columns = [first | second, *(each for each in rivals if len(each) > 1)]
    is_counter = len(first) == len(table) > len(second) and len(columns) > 1
    are_apart = len(set().union(*columns)) == sum(map(len, columns))
    return bool(first & second) and are_apart and not is_counter
