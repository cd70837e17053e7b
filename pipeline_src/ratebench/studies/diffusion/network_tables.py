"""The tables that describe a study's networks: links, noise and combination matrices."""

from collections import defaultdict
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from ratebench.diffusion.network import Network
from ratebench.diffusion.setting import Setting
from ratebench.runtime.files import folded
from ratebench.runtime.tables import study_directory
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.outcomes import Outcome, stack

MAX_DRAWN_NODES = 250
_MOST_IN_A_SQUARE = 1000
_MATRIX_AXES = ("strategy", "topology", "noise")


def network_tables(
    grid: Grid, results: list[Outcome], deployed: list[Outcome]
) -> tuple[dict[str, pd.DataFrame], dict[Outcome, str]]:
    """The tables, and the file that holds the matrix of each outcome that has one.

    Tuned weights get such a file, and so do those of the outcomes that are to be `deployed`.
    """
    names = {label: np.array(network.names, object) for label, network in grid.networks.items()}
    weights, influence, files = [], [], {}
    matrices: dict[str, pd.DataFrame] = {}
    written: dict[tuple[str, ...], list[Outcome]] = defaultdict(list)
    wanted = {each for each in deployed if _has_one_matrix(each.setting)}
    for outcome in results:
        labels, theory, network = outcome.labels, outcome.theory, outcome.setting.network
        nodes = names[labels["topology"]]
        # A matrix is listed once, under the first links and problem for which it holds.
        earlier = written[place := tuple(labels[axis] for axis in _MATRIX_AXES)]
        same = (
            each for each in earlier if np.array_equal(theory["weights"], each.theory["weights"])
        )
        if (first := next(same, outcome)) is outcome:
            earlier.append(outcome)
            kept = slice(None if outcome.setting.strategy.method.uses_links else 0)
            ends = {
                "source": nodes[network.senders[kept]],
                "target": nodes[network.receivers[kept]],
            }
            weights.append((labels, ends | {"weight": theory["weights"][kept]}))
            shares = theory["influence"]
            influence.append((labels, {"node": nodes[: len(shares)], "influence": shares}))
        if first not in files and (outcome.setting.rule == "tuned" or outcome in wanted):
            named = place if first is earlier[0] else first.labels.values()
            name = study_directory(Path(), "-".join(["matrix", *named])).name
            while folded(f"{name}.csv") in map(folded, matrices):
                name += f"-{len(matrices)}"
            square = pd.DataFrame(network.matrix(theory["weights"]).toarray(), nodes, nodes)
            matrices[f"{name}.csv"], files[first] = square.reset_index(names=""), f"{name}.csv"
        if first in files:
            files[outcome] = files[first]
    tables = {
        "edges.csv": stack(
            ({"topology": label}, _edges(network, names[label]))
            for label, network in grid.networks.items()
        ),
        "noise.csv": _noise(grid, names),
        "weights.csv": stack(weights),
        "influence.csv": stack(influence),
    }
    return tables | matrices, files


def _has_one_matrix(setting: Setting) -> bool:
    is_fixed = not setting.network.changes and setting.rule != "adaptive"
    return (
        setting.strategy.method.uses_links
        and is_fixed
        and setting.network.nodes <= _MOST_IN_A_SQUARE
    )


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
    for ((topology, noise), variances), label in product(
        grid.variances.items(), grid.study.all_problems
    ):
        problem = grid.problems[label, topology]
        columns = {
            "node": names[topology],
            "variance": variances,
            "noise_power": problem.linearisation.noise(variances).sum(axis=1),
            "degree": grid.networks[topology].sizes - 1,
            "x": layouts[topology][:, 0],
            "y": layouts[topology][:, 1],
        }
        if grid.tables:
            columns["rows"] = np.diff(problem.row_starts)
        parts.append(({"topology": topology, "noise": noise, "problem": label}, columns))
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
