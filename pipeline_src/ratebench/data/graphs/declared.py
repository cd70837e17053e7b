"""What a list of links says about itself in its opening comments, as KONECT and SNAP write them."""

import re
from dataclasses import dataclass

import networkx as nx

from ratebench.data.graphs.reading import check_count
from ratebench.errors import InputError

_KONECT = re.compile(
    r"(?m)^\s*% *(bip|sym|asym)\b.*(?:\s*% *(\d+)(?:[ \t]+(\d+)[ \t]+(\d+))?\s*$)?"
)
_SNAP_COUNT = r"(?m)(?:[#%]\s*|\d,?\s+){}: *(\d+)(?=,?\s+[a-z]|\s*$)"


@dataclass(frozen=True)
class Declared:
    comments: str = ""
    """The file's opening comments, in lower case."""
    konect: str | None = None
    """KONECT's `sym`, `asym` or `bip`. The first two columns then hold the nodes."""
    nodes: int | None = None
    links: int | None = None

    @classmethod
    def of(cls, text: str) -> "Declared":
        comments = "\n".join(re.findall(r"(?m)^[ \t]*[#%].*", text[:4000])).lower()
        if not (konect := _KONECT.search(comments)):
            found = [re.search(_SNAP_COUNT.format(word), comments) for word in ("nodes", "edges")]
            return cls(comments, None, *(int(count[1]) if count else None for count in found))
        if "dynamic" in konect[0]:
            problem = "it is a dynamic network, whose rows also remove links"
            raise InputError(f"{problem}; save the links of one moment", ("path",))
        links, left, right = (int(count or 0) for count in konect.groups()[1:])
        nodes = left + right if konect[1] == "bip" else max(left, right)
        return cls(comments, konect[1], nodes or None, links or None)

    def obeyed(self, graph: nx.DiGraph, rows: int, largest_component: bool) -> nx.Graph:
        """The graph, made undirected if the comments say so. One that belies them is refused."""
        both_ways = graph.to_undirected(as_view=True)
        if re.search(r"[#%] *(bipartite|two.mode)", self.comments) and not nx.is_bipartite(graph):
            problem = "it declares two modes, but their nodes share ids"
            raise InputError(f"{problem}; give each node a name of its own", ("path",))
        # A file may count its rows, or its links however often each is listed.
        if self.links not in (None, rows) and self.links != both_ways.number_of_edges():
            check_count("links", self.links, rows)
        if self.nodes is None or self.nodes <= len(graph):
            check_count("nodes", self.nodes, len(graph))
        elif not largest_component:
            raise InputError(
                f"it declares {self.nodes:,} nodes, and only {len(graph):,} have a link; "
                "link the others, or set largest_component to true to leave them out",
                ("path",),
            )
        undirected = self.konect in ("sym", "bip") or re.search(r"[#%] *undirected", self.comments)
        return nx.Graph(graph) if undirected else graph
