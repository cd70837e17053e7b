"""METIS: the numbers of nodes and links, and then on line i the neighbours of node i."""

import re

from ratebench.data.graphs.reading import Reading, check_count, from_ends
from ratebench.errors import InputError

_COUNTS = re.compile(r"(\d{1,9})\s+(\d{1,9})(?:\s+([01]{1,3})(?:\s+(\d{1,3}))?)?")


def read(text: str) -> Reading | None:
    """The graph of a METIS file, known by its counts and lists agreeing; None for any other."""
    head, *lines = re.sub(r"(?m)^[ \t]*%.*\n?", "", text).lstrip().split("\n")
    if not (counts := _COUNTS.fullmatch(head.strip())):
        return None
    nodes, links = int(counts[1]), int(counts[2])
    rows = [line.split() for line in lines[:nodes]]
    if len(rows) < nodes or "".join(lines[nodes:]).strip():
        return None
    # Three digits say whether there are sizes of nodes, weights of nodes and weights of links.
    sized, weighted, valued = map(int, (counts[3] or "").zfill(3))
    start = sized + weighted * int(counts[4] or 1)
    lists = [row[start :: 1 + valued] for row in rows]
    first = int(not any("0" in each for each in lists))
    names = list(map(str, range(first, first + nodes)))
    pairs = {(node, other) for node, each in zip(names, lists, strict=True) for other in each}
    if not pairs or any(a == b for a, b in pairs):
        return None
    if all((b, a) in pairs for a, b in pairs):
        check_count("links in this METIS file", links, len(pairs) // 2)
        return Reading(from_ends([end for pair in sorted(pairs) for end in pair], names), "METIS")
    if abs(len(pairs) - 2 * links) <= 1 < len(set(map(len, filter(None, lists)))):
        problem = "it looks like METIS, but not every link is listed at both of its nodes"
        raise InputError(f"{problem}; correct it", ("path",))
    return None
