"""Adjacency lists: each row names a node, and then its neighbours."""

from ratebench.data.graphs.reading import Reading, from_ends
from ratebench.data.rows import FileRows
from ratebench.data.spec import NetworkOptions


def _lists(found: FileRows, options: NetworkOptions) -> list[list[str]]:
    """Each row as a node and then its neighbours. A colon may follow the node."""
    lists = []
    for _, (head, *rest) in found.rows[bool(options.header) :]:
        node, _, more = head.partition(": ")
        cells = [node.removesuffix(":"), more, *rest]
        lists.append([cell for cell in cells if cell not in ("", ":")])
    return [cells for cells in lists if cells]


def could_fit(found: FileRows, options: NetworkOptions) -> bool:
    """Whether every node has one row, which names no node twice. A leaf may lack its row."""
    lists = _lists(found, options)
    heads, widths = {cells[0] for cells in lists}, set(map(len, lists))
    strangers = {cell for cells in lists for cell in cells} - heads
    if strangers and (len(widths) == 1 or not all(map(str.isalnum, strangers))):
        return False
    is_plain = len(heads) == len(lists) and all(len(set(cells)) == len(cells) for cells in lists)
    return is_plain and max(widths, default=0) > 1


def fits(found: FileRows, options: NetworkOptions) -> bool:
    """Whether the rows must be lists of neighbours, and cannot be links with weights."""
    lists = _lists(found, options)
    heard = {cells[0]: set(cells[1:]) for cells in lists}
    if not could_fit(found, options) or not heard.keys() >= set.union(*heard.values()):
        return False
    mutual = all(node in heard[other] for node, others in heard.items() for other in others)
    is_wide = set(map(len, lists)) != {2}
    # networkx lists each link once, so the last of its rows has no neighbour.
    return (mutual and is_wide) or len(lists[-1]) == 1 or found.rows[-1].cells[0][-1:] == ":"


def read(found: FileRows, options: NetworkOptions) -> Reading:
    lists = _lists(found, options)
    ends = [end for node, *others in lists for other in others for end in (node, other)]
    graph = from_ends(ends, [cells[0] for cells in lists])
    return Reading(graph, "lists of neighbours, each after its node", found.notes)
