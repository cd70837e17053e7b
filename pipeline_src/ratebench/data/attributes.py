"""The numbers that a network's file gives its nodes or its links, such as their latencies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.columns import find_column
from ratebench.data.files import naming
from ratebench.data.networks import read_connected
from ratebench.data.numbers import MISSING_NUMBER, decimal_mark, spell, to_number
from ratebench.data.spec import NetworkFileSpec
from ratebench.errors import InputError
from ratebench.spec import LARGEST


def node_values(file: NetworkFileSpec, name: str) -> np.ndarray:
    """Each node's value, in the order of the graph's nodes; NaN where it has none."""
    graph = read_connected(file.path, file).graph
    table = pd.DataFrame([attributes for _, attributes in graph.nodes(data=True)], dtype=object)
    with naming(file.path):
        return _numbers(table, name, "node", [f"'{node}'" for node in graph], file.decimal, None)


def link_values(file: NetworkFileSpec, name: str) -> dict[tuple[int, int], list[float]]:
    """The values from one node to another, by their positions. Parallel links give several.

    A two-way link that is written in one direction has its values in both.
    """
    reading = read_connected(file.path, file)
    links, position = reading.links, {node: at for at, node in enumerate(reading.graph)}
    places = [f"from '{source}' to '{target}'" for source, target in links.ends]
    with naming(file.path):
        table = pd.DataFrame(links.attributes, dtype=object)
        values = _numbers(table, name, "link", places, file.decimal, links.separator)
    found = defaultdict(list)
    for (source, target), value in zip(links.ends, values.tolist(), strict=True):
        if source in position and target in position and not np.isnan(value):
            found[position[source], position[target]].append(value)
    return found if file.directed else {(b, a): each for (a, b), each in found.items()} | found


def _numbers(
    table: pd.DataFrame,
    name: str,
    noun: str,
    places: Sequence[str],
    decimal: str | None,
    separator: str | None,
) -> np.ndarray:
    if table.empty:
        formats = "GraphML and GML" + ", and the columns of a list of links" * (noun == "link")
        problem = f"its {noun}s have no attributes, which are read from {formats}"
        raise InputError(problem, ("attribute",))
    written: list[Any] = table[find_column(list(table), name, "attribute")].tolist()
    cells = list(map(spell, written))
    mark = decimal or decimal_mark((each for each in written if isinstance(each, str)), separator)
    values = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        if cell not in MISSING_NUMBER:
            values[at] = to_number(cell, mark if isinstance(written[at], str) else ".")
            if not 0 <= values[at] <= LARGEST:
                problem = f"the {noun} {places[at]} has {cell!r:.60} as its {name}"
                remedy = "write a number that is not negative, with no unit"
                raise InputError(f"{problem}; {remedy}", ("attribute",))
    return values
