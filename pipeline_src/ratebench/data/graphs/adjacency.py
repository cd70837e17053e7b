"""Adjacency matrices: as a table of numbers, or in Matrix Market's format."""

import networkx as nx
import numpy as np

from ratebench.data.graphs.reading import Reading, check_size, node_ids
from ratebench.data.matrices import is_square, read_market, to_matrix
from ratebench.data.rows import FileRows
from ratebench.data.spec import MAX_NODES, NetworkOptions
from ratebench.errors import InputError


def fits(found: FileRows, options: NetworkOptions) -> bool:
    first, left = found.rows[0].cells, {row.cells[0] for row in found.rows[1:]}
    if not first[0] and set(first[1:]) <= left and len(first) > 2 and len(left) <= len(first):
        return True
    if not is_square(found, options):
        return not first[0] and len(first) > 4 and 2 * len(left.intersection(first)) > len(first)
    try:
        matrix = to_matrix(found, options)[0]
    except InputError:
        return len(found.rows[-1].cells) > 4
    # A short list of links may be square too; its entries are node ids, not weights.
    hollow, symmetric = not matrix.diagonal().any(), (matrix == matrix.T).all()
    if matrix.max() <= 1 or (hollow and (symmetric or len(matrix) > 2)):
        return True
    if len(matrix) > 3 and not symmetric:
        problem = "it could be an adjacency matrix or a list of links"
        raise InputError(f"{problem}; set format to adjacency or edges", ("format",))
    return len(matrix) > 3


def read(found: FileRows, options: NetworkOptions) -> Reading:
    matrix, names = to_matrix(found, options)
    for i, j in np.argwhere(matrix < 0)[:1]:
        problem = f"row {i + 1}, column {j + 1} of the adjacency matrix is negative"
        raise InputError(f"{problem}; write 0 for no link and a positive number for a link")
    check_size(len(matrix), int(np.count_nonzero(matrix)) // 2)
    nodes = node_ids(names) if names else None
    graph = nx.from_numpy_array(matrix, create_using=nx.DiGraph, edge_attr=None, nodelist=nodes)
    return Reading(graph, f"an adjacency matrix with{'' if names else 'out'} names", found.notes)


def from_market(text: str, options: NetworkOptions) -> Reading:
    """The graph of a Matrix Market file. Nodes count from 1, as the file's rows do."""
    matrix = read_market(text, MAX_NODES)
    check_size(matrix.shape[0], matrix.nnz // 2)
    graph = nx.empty_graph(range(1, matrix.shape[0] + 1), nx.DiGraph)
    graph.add_edges_from((np.transpose(matrix.nonzero()) + 1).tolist())
    return Reading(graph, "Matrix Market, with a link for each entry that is not zero")
