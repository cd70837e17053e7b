"""The tables that describe a study's networks: links, noise and combination matrices."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from ratebench.diffusion.grid import Grid
from ratebench.diffusion.network import Network
from ratebench.diffusion.outcomes import stack
from ratebench.runtime.cells import Store
from ratebench.runtime.tables import study_directory

MAX_DRAWN_NODES = 250


def network_tables(grid: Grid, store: Store) -> dict[str, pd.DataFrame]:
    names = {label: np.array(network.names, object) for label, network in grid.networks.items()}
    weights, influence = [], []
    matrices: dict[str, pd.DataFrame] = {}
    for point in {point.labels[:3]: point for point in grid.points}.values():
        labels = {axis: text for axis, text in point.labels._asdict().items() if axis != "links"}
        theory, network = store.get(point.theory_key), point.setting.network
        nodes = names[point.labels.topology]
        kept = slice(
            None if point.setting.strategy.kind not in ("noncooperative", "centralized") else 0
        )
        ends = {"source": nodes[network.senders[kept]], "target": nodes[network.receivers[kept]]}
        weights.append((labels, ends | {"weight": theory["weights"][kept]}))
        if point.setting.rule == "tuned":
            name = study_directory(Path(), "-".join(["matrix", *labels.values()])).name
            name += f"-{len(matrices)}" * (f"{name}.csv" in matrices)
            square = pd.DataFrame(network.matrix(theory["weights"]).toarray(), nodes, nodes)
            matrices[f"{name}.csv"] = square.reset_index(names="")
        shares = theory["influence"]
        influence.append((labels, {"node": nodes[: len(shares)], "influence": shares}))
    return {
        "edges.csv": stack(
            ({"topology": label}, _edges(network, names[label]))
            for label, network in grid.networks.items()
        ),
        "noise.csv": _noise(grid, names),
        "weights.csv": stack(weights),
        "influence.csv": stack(influence),
        **matrices,
    }


def _edges(network: Network, names: np.ndarray) -> dict[str, np.ndarray]:
    senders, receivers = network.senders, network.receivers
    listed = senders != receivers if network.directed else senders < receivers
    return {
        "source": names[senders[listed]],
        "target": names[receivers[listed]],
        "directed": np.full(listed.sum(), network.directed),
    }


def _noise(grid: Grid, names: dict[str, np.ndarray]) -> pd.DataFrame:
    layouts, parts = {label: _layout(each) for label, each in grid.networks.items()}, []
    for (topology, noise), variances in grid.variances.items():
        problem = grid.problems[topology]
        columns = {
            "node": names[topology],
            "variance": variances,
            "noise_power": problem.linearisation.noise(variances).sum(axis=1),
            "degree": grid.networks[topology].sizes - 1,
            "x": layouts[topology][:, 0],
            "y": layouts[topology][:, 1],
        }
        if grid.table:
            columns["rows"] = np.diff(problem.row_starts)
        parts.append(({"topology": topology, "noise": noise}, columns))
    return stack(parts)


def _layout(network: Network) -> np.ndarray:
    """nodes × 2 positions for drawing: the graph's own, or ones that mirror hop distances."""
    if network.positions is not None:
        return network.positions.astype(float)
    if network.nodes > MAX_DRAWN_NODES:
        return np.full((network.nodes, 2), np.nan)
    graph = nx.empty_graph(network.nodes)
    graph.add_edges_from(zip(network.senders.tolist(), network.receivers.tolist(), strict=True))
    return np.round(list(nx.kamada_kawai_layout(graph).values()), 3)
