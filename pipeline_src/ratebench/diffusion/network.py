"""A network as arrays of neighbourhoods."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Network:
    """Node k hears from senders[starts[k]:starts[k + 1]], itself first.

    A combination matrix is an array beside `senders`: its entry is the weight a_lk that the
    receiver k gives to the sender l.
    """

    names: tuple[str, ...]
    starts: np.ndarray
    senders: np.ndarray
    directed: bool
    positions: np.ndarray | None = None
    """The nodes' positions, nodes × 2, if the graph has a geometry."""
    phases: np.ndarray | None = None
    """phases × entries, if the graph changes on a schedule: which links each iteration has."""
    matched: bool = False
    """Whether each iteration has only a random matching of the links."""
    origin: str = ""
    """Sentences on how the network's files were read, if it has any."""

    @property
    def changes(self) -> bool:
        return self.matched or self.phases is not None

    @property
    def match_chances(self) -> tuple[float, float]:
        """The probability that a link is drawn, and that a link apart from it then is too."""
        if not self.matched:
            return 1.0, 1.0
        partners = self.nodes - 1 + self.nodes % 2  # of an odd number, one node stays alone
        return 1 / partners, 1 / max(partners - 2, 1)

    @property
    def nodes(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """|Nₖ|, each node included in its own neighbourhood."""
        return np.diff(self.starts)

    @property
    def hub(self) -> int | None:
        """The first node that has a lasting two-way link to every other, if any has."""
        is_hub = (self.sizes == self.nodes) & (not (self.changes or self.directed))
        return int(is_hub.argmax()) if is_hub.any() else None

    @cached_property
    def receivers(self) -> np.ndarray:
        return np.repeat(np.arange(self.nodes), self.sizes)

    @cached_property
    def positions_by_name(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def entries(self) -> dict[tuple[int, ...], int]:
        """The place in `senders` of each link, by its sender and its receiver."""
        ends = zip(self.senders.tolist(), self.receivers.tolist(), strict=True)
        return {link: entry for entry, link in enumerate(ends) if link[0] != link[1]}

    @cached_property
    def key(self) -> str:
        arrays = (each for each in (self.starts, self.senders, self.phases) if each is not None)
        content = sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
        return content + "/directed" * self.directed + "/matched" * self.matched

    @cached_property
    def link_numbers(self) -> np.ndarray:
        """Each entry's link, counted from 0, or −1 for a node's own. Two-way links count once."""
        ends = np.column_stack([self.senders, self.receivers])
        ends = ends if self.directed else np.sort(ends, axis=1)
        pairs = np.where(ends[:, 0] == ends[:, 1], -1, ends @ [self.nodes, 1])
        return np.unique(pairs, return_inverse=True)[1] - 1

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """The combination matrix A, with A[l, k] = a_lk."""
        return sparse.csr_array((weights, (self.senders, self.receivers)), (self.nodes,) * 2)

    def column_sums(self, weights: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights, self.starts[:-1])

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """The weights, scaled so that each column sums to one."""
        return weights / self.column_sums(weights)[self.receivers]


def isolated_nodes(names: tuple[str, ...]) -> Network:
    return Network(names, np.arange(len(names) + 1), np.arange(len(names)), directed=False)
