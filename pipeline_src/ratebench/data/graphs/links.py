"""Lists of links. One is read only if every row and every column is accounted for."""

import re
from dataclasses import replace

import numpy as np

from ratebench.data.columns import find_column, two_spellings
from ratebench.data.graphs import neighbours
from ratebench.data.graphs.declared import Declared
from ratebench.data.graphs.ends import find_ends
from ratebench.data.graphs.reading import (
    Reading,
    WrittenLinks,
    check_size,
    from_ends,
    node_ids,
)
from ratebench.data.header import link_columns, link_header, loose
from ratebench.data.numbers import MISSING_NUMBER, is_number, to_number
from ratebench.data.raw import RawTable, locate
from ratebench.data.rows import FileRows, Row
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError


def read(found: FileRows, options: NetworkOptions, declared: Declared) -> Reading:
    if options.skip_rows is None and not (options.header or declared.konect or declared.links):
        _refuse_counts(found.rows)
    try:
        raw = _locate(found, options)
        ends = _ends(raw, options, bool(declared.konect))
    except InputError as error:
        if options.format or options.source is not None or not neighbours.could_fit(found, options):
            raise
        more = ". If each row lists a node's neighbours, set format to neighbours"
        raise InputError(error.problem + more, error.key) from None
    cells = raw.frame[ends].to_numpy(object).ravel().tolist()
    _check_nodes(raw, ends, cells, trusted=bool(options.format))
    _refuse_zero_weights(raw, options)
    attributes = raw.frame.drop(columns=ends)
    if "Type" in raw.frame:  # Gephi gives each link's direction there.
        two_way = raw.frame[raw.frame["Type"].str.lower() == "undirected"]
        cells += two_way[ends[::-1]].to_numpy(object).ravel().tolist()
        attributes = attributes.loc[[*attributes.index, *two_way.index]]
    if declared.konect == "bip":
        cells = [f"{'right' if i % 2 else 'left'} {cell}" for i, cell in enumerate(cells)]
    graph = declared.obeyed(from_ends(cells), len(raw.frame), options.largest_component)
    nodes = [] if attributes.empty else node_ids(cells)
    links = WrittenLinks(list(zip(nodes[::2], nodes[1::2], strict=True)), attributes, raw.separator)
    return Reading(graph, f"a list of links from '{ends[0]}' to '{ends[1]}'", raw.notes, links)


def _locate(found: FileRows, options: NetworkOptions) -> RawTable:
    check_size(0, len(found.rows))
    if options.header is None and options.source is None and _is_commented_header(found):
        found = replace(found, rows=[found.comments[-1], *found.rows])
    start, named = link_header(found.rows, options, [options.source, options.target])
    skipped = [f"The table starts at line {found.rows[start].line}; the lines above were skipped."]
    # Any other comment names nothing, unless the user calls the columns by its words.
    comments = [] if options.source is None else found.comments
    notes = found.notes + skipped * bool(start)
    found = FileRows(found.rows[start:], found.separator, comments, notes)
    # With no header every row is a link, and none is passed over as a title.
    skip = 0 if named is False and is_number(found.rows[0].cells[0]) else options.skip_rows
    raw = locate(found, options.model_copy(update={"header": named, "skip_rows": skip}))
    if (lost := len(found.rows) - len(raw.frame) - raw.named) and not raw.named:
        line = found.rows[lost - 1].line
        problem = f"line {line} is no link; correct it, or set skip_rows to {line} for a title"
        raise InputError(problem, ("skip_rows",))
    return raw


def _is_commented_header(found: FileRows) -> bool:
    """Whether the last comment names the ends side by side, as NumPy and SNAP write a header."""
    names = found.comments[-1].cells if found.comments else []
    fits = len(names) == len(found.rows[0].cells) and not link_columns(found.rows[0].cells)
    return fits and any(abs(i - j) == 1 for i, j in link_columns(names))


def _refuse_counts(rows: list[Row]) -> None:
    """Refuse a first row that may count the nodes and links, in either order."""
    (line, written), rest = rows[0], [row.cells for row in rows[1:]]
    first = list(filter(None, written))
    if len(rest) < 2 or not all(re.fullmatch("[0-9]{1,12}", cell) for cell in first):
        return
    counts, nodes = list(map(int, first)), {cell for cells in rest for cell in cells[:2]}
    least = max([len(nodes), *(to_number(node, ".") for node in nodes if is_number(node))])
    sizes = [(counts[0], counts[-1]), (counts[-1], counts[0])] * (len(set(counts[:-1])) == 1)
    is_short = len(written) < min(3, *map(len, rest[1:]))
    problem = f"line {line} ({' '.join(first)}) looks like the numbers of nodes and links"
    if any(least <= n <= 2 * least and len(rest) in (m, 2 * m) for n, m in sizes) or (
        is_short and (len(first) == 1 or len(rest) in counts)
    ):
        keep = ", or to 0 if it is a link" * (not is_short and max(counts) <= least + 1)
        remedy = f"set skip_rows to {line} to pass over it{keep}"
        raise InputError(f"{problem}; {remedy}", ("skip_rows",))
    if is_short or (len(first) == 2 and counts[0] == least == len(nodes) < counts[1] - 1):
        remedy = "correct the file, or move the line down if it is a link"
        problem += f", as in METIS, but {len(rest):,} rows follow"
        raise InputError(f"{problem}; {remedy}", ("path",))


def _ends(raw: RawTable, options: NetworkOptions, is_konect: bool) -> list[str]:
    names = list(raw.frame.columns)
    if len(names) < 2:
        raise InputError("each row of a list of links needs two nodes; set separator")
    if options.source is not None and options.target is not None:
        ends = [find_column(names, options.source, "source")]
        ends.append(find_column(names, options.target, "target"))
        if ends[0] == ends[1]:
            raise InputError("source and target are the same column; change one", ("target",))
        return ends
    unused = {find_column(names, column, "ignore") for column in options.ignore}
    unused.update(names[:1] if raw.has_row_labels and len(names) - len(unused) > 2 else [])
    if len(names := [name for name in names if name not in unused]) < 2:
        raise InputError("a link needs two columns; ignore fewer", ("ignore",))
    if is_konect:
        return names[:2]
    return find_ends(raw.frame[names], told=options.format is not None)


def _refuse_zero_weights(raw: RawTable, options: NetworkOptions) -> None:
    """A matrix that is saved as one row for each pair of nodes would become a complete graph."""
    names = list(raw.frame.columns)
    ignored = {find_column(names, column, "ignore") for column in options.ignore}
    for name in (name for name in names if loose(name) == "weight" and name not in ignored):
        for i in np.flatnonzero(raw.frame[name].str.fullmatch(r"0[.,]?0*([eE].*)?"))[:1]:
            remedy = "delete such rows, or list the column under ignore to keep them as links"
            raise InputError(f"{raw.place(i, name)}: a weight of 0 may mean no link; {remedy}")


def _check_nodes(raw: RawTable, ends: list[str], cells: list[str], trusted: bool) -> None:
    """Refuse a missing node and, unless the user has said what the file is, a likely slip."""
    distinct = set(cells)
    check_size(len(distinct), 0)
    numeric = set(filter(is_number, distinct))
    mostly_numbers = sum(cell in numeric for cell in cells) > 0.8 * len(cells)
    for position, cell in enumerate(cells):
        if cell in numeric:
            continue
        if not cell or (mostly_numbers and cell in MISSING_NUMBER):
            problem = "a link needs a node at each end; correct the line"
        elif trusted:
            continue
        elif mostly_numbers:
            problem = f"{cell!r:.60} is not a number, as the other nodes are; correct it"
            problem += ", or set format to edges to keep it"
        elif any(cell.count(a) != cell.count(b) for a, b in ("()", "[]", "{}")) or cell[-1] == ":":
            problem = f"{cell!r:.60} looks like a piece of something else; "
            problem += "remove brackets and colons, or quote the whole name"
        else:
            continue
        raise InputError(f"{raw.place(position // 2, ends[position % 2])}: {problem}")
    if not trusted and (clash := two_spellings(cells)):
        problem = f"the nodes {clash[0]!r:.60} and {clash[1]!r:.60} are spelled almost alike"
        raise InputError(f"{problem}; correct one, or set format to edges to keep both")
