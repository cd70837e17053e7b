"""A study's `timing`, resolved on one network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ratebench.data.spec import NetworkFileSpec
from ratebench.diffusion.network import Network
from ratebench.diffusion.nodes import chosen_nodes, node_index, per_node
from ratebench.diffusion.streams import Purpose
from ratebench.diffusion.timing import LinkValues, NodeValues, Timing
from ratebench.errors import InputError, under_key
from ratebench.runtime.keys import content_digest

NO_SERVER = (
    "sends to a server, and `timing` has values only for the graph's links; give its `latency` "
    "and `bandwidth` a `default`"
)


@dataclass(frozen=True, eq=False)
class Speeds:
    gradient: np.ndarray
    """The seconds of each node's gradient."""
    links: np.ndarray
    """(latency, seconds per bit) × entries, beside the network's `senders`."""
    uplinks: np.ndarray
    """The same for each node's link to a server; NaN where only the graph's links have values."""

    @cached_property
    def key(self) -> str:
        return content_digest(np.hstack([self.gradient, *self.links, *self.uplinks]).tobytes())

    @property
    def reach_a_server(self) -> bool:
        return not np.isnan(self.uplinks).any()


def resolve_speeds(timing: Timing, graph: Any, network: Network, label: str, seed: int) -> Speeds:
    """`graph` is the topology's spec, and `label` its name in the config."""
    place = _Place(graph, network, label)
    with under_key("gradient"):
        gradient = place.of_nodes(timing.gradient)
    if timing.slow:
        with under_key("slow"):
            slow = chosen_nodes(timing.slow, network, label, seed, Purpose.SLOW_NODES)
        gradient[slow] *= timing.slow.factor
    with under_key("latency"):
        latency, up_latency = place.of_links(timing.latency, slower=np.maximum)
    with under_key("bandwidth"):
        bandwidth, up_bandwidth = place.of_links(timing.bandwidth or np.inf, slower=np.minimum)
        if (bandwidth == 0).any() or (up_bandwidth == 0).any():
            raise InputError(f"is zero on a link of topology '{label}'; remove that link")
    return Speeds(
        gradient, np.array([latency, 1 / bandwidth]), np.array([up_latency, 1 / up_bandwidth])
    )


@dataclass(frozen=True)
class _Place:
    graph: Any
    network: Network
    label: str

    def of_nodes(self, given: float | list[float] | NodeValues) -> np.ndarray:
        values = self._by_name(given)
        if isinstance(given, NodeValues) and given.attribute is not None:
            read = given.scale * self._attribute(given.attribute, of_links=False)[:, 0]
            is_named = np.isin(self.network.names, list(given.nodes))
            values = np.where(np.isnan(read) | is_named, values, read)
        for node in np.flatnonzero(np.isnan(values))[:1]:
            raise self._missing(f"node '{self.network.names[node]}'")
        return values

    def of_links(
        self, given: float | list[float] | LinkValues, slower: Callable[..., np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values beside `senders`, and those of the nodes' links to a server."""
        network, own = self.network, self._by_name(given)
        values = slower(own[network.senders], own[network.receivers])
        if isinstance(given, LinkValues):
            if given.attribute is not None:
                # Of parallel links, a message takes the faster.
                least, most = given.scale * self._attribute(given.attribute, of_links=True).T
                read = np.where(slower(least, most) == most, least, most)
                values = np.where(np.isnan(read), values, read)
            self._set_listed(values, given.links)
        values[network.starts[:-1]] = np.inf  # A node sends nothing to itself.
        for entry in np.flatnonzero(np.isnan(values))[:1]:
            ends = (network.names[k] for k in (network.senders[entry], network.receivers[entry]))
            raise self._missing("the link from '{}' to '{}'".format(*ends))
        is_by_link = isinstance(given, LinkValues) and (given.attribute or given.links)
        if is_by_link and (hub := network.hub) is not None:  # It stands for the server.
            for (sender, receiver), entry in network.entries.items():
                if receiver == hub:
                    own[sender] = slower(values[entry], values[network.entries[hub, sender]])
            own[hub] = np.inf if slower is np.minimum else 0.0
        return values, own

    def _by_name(self, given: float | list[float] | NodeValues) -> np.ndarray:
        if not isinstance(given, NodeValues):
            return per_node(given, self.network, self.label)
        values = np.full(self.network.nodes, np.nan if given.default is None else given.default)
        with under_key("nodes"):
            for name, value in given.nodes.items():
                values[node_index(name, self.network, self.label)] = value
        return values

    def _set_listed(self, values: np.ndarray, listed: list[tuple[str, str, float]]) -> None:
        """A value holds both ways on a two-way link, unless the other way is listed too."""
        network, seen = self.network, set[tuple[int, ...]]()
        for *names, value in listed:
            with under_key("links"):
                ends = tuple(node_index(str(name), network, self.label) for name in names)
                link = "link from '{}' to '{}'".format(*names)
                if ends not in network.entries:
                    raise InputError(f"topology '{self.label}' has no {link}")
                if ends in seen:
                    raise InputError(f"the {link} is listed twice; remove one")
            seen.add(ends)
            values[network.entries[ends]] = value
            if not network.directed and ends[::-1] not in seen:
                values[network.entries[ends[::-1]]] = value

    def _attribute(self, name: str, of_links: bool) -> np.ndarray:
        """The least and the greatest value that the file gives each node or entry, or else NaN."""
        if not isinstance(self.graph, NetworkFileSpec):
            problem = f"topology '{self.label}' is not read from a file, and so has no attributes"
            raise InputError(f"{problem}; give numbers", ("attribute",))
        from ratebench.data.attributes import link_values, node_values

        if not of_links:
            return node_values(self.graph, name)[:, None]
        found, ends = link_values(self.graph, name), self.network.entries
        extremes = np.full((len(self.network.senders), 2), np.nan)
        for link in found.keys() & ends.keys():
            extremes[ends[link]] = min(found[link]), max(found[link])
        return extremes

    def _missing(self, subject: str) -> InputError:
        return InputError(f"{subject} of topology '{self.label}' has no value; give a `default`")
