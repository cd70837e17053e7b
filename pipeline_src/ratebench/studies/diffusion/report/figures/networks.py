"""Each network, with its nodes' noise and the weights of its best strategy."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, to_hex

from ratebench.diffusion.traits import OWN_RULE
from ratebench.report.figures.axes import positive, thinned
from ratebench.report.figures.chart import GREY, Chart, LegendKey, Panel
from ratebench.report.words import (
    listing,
    named,
    number,
    part_shown,
    percent,
    sentences,
    shortened,
    span,
    unpadded,
    when,
)
from ratebench.studies.diffusion.report.sweep import Sweep

_COLOURS = sns.blend_palette(["#7db8dc", "#f0c75e", "#b3261e"], as_cmap=True)
_EVEN = 1.01
_PANELS, _LINKS, _NODES_LISTED = 24, 20_000, 5_000
_MOST_NAMED = 12
_AS_PIXELS_FROM = 600  # marks; as vectors, a network of 10,000 nodes would take megabytes


@dataclass(frozen=True)
class NetworkDrawing:
    topology: str
    strategy: str | None
    nodes: pd.DataFrame
    """Rows of noise.csv, with each node's `influence`."""
    links: pd.DataFrame
    """The links to draw, with the columns source, target and weight."""


def networks(sweep: Sweep) -> Chart | None:
    if sweep.is_federated and not sweep.cells.uses_links.any():
        return None
    topologies = list(sweep.cells.topology.unique())
    shown = [_most_uneven(sweep, topology) for topology in thinned(topologies, _PANELS)]
    profiles = {each.nodes.noise.iloc[0] for each in shown}
    scale = noise_scale(shown)
    titles = [
        each.topology
        + when(len(profiles) > 1, f" · {each.nodes.noise.iloc[0]}")
        + when(each.strategy, f": {each.strategy}")
        for each in shown
    ]
    return Chart(
        "networks",
        "What do the networks look like, and whom do the weights trust?",
        _trust(shown),
        sentences(
            when(any(map(_knows_noise, shown)), "A node's colour is its gradient noise, Tr R."),
            "A node's area grows with its influence, p; a link's width is its weight, averaged "
            "over both directions. The weights are those of the strategy named, which has the "
            f"lowest {sweep.risk} there of those with a fixed matrix.",
            when(
                "noise" in sweep.axes,
                f"Each has its most uneven noise: {listing(sorted(map(named, profiles)))}.",
            ),
            *(
                f"Drawn for the {axis} {named(sweep.cells[axis].iloc[0])}."
                for axis in ("links", "problem")
                if axis in sweep.swept
            ),
            when(
                (sweep.cells.weights == OWN_RULE).any(),
                "A graph that changes shows all its links, with their mean weights.",
            ),
            when(sweep.tables["edges"].directed.any(), "Directions are not drawn."),
            when(
                any(each.nodes.x.isna().any() for each in shown),
                "Networks too large to lay out have their nodes on a circle.",
            ),
            when(
                any(len(e.links) > _LINKS for e in shown),
                f"At most {_LINKS:,} links are drawn.",
            ),
            part_shown(len(shown), len(topologies), "networks"),
        ),
        [
            Panel(title, partial(draw_network, each, scale, labelled=len(shown) <= 2))
            for title, each in zip(titles, shown, strict=True)
        ],
        noise_keys(shown, scale),
        node_data(shown),
        *(((3.1,), 4.4) if len(shown) <= 2 else ((2.5,), 2.5)),
    )


def node_data(shown: list[NetworkDrawing]) -> pd.DataFrame:
    """One row per node or, so that the page stays small, per kind of node."""
    nodes = pd.concat(each.nodes.assign(strategy=each.strategy) for each in shown)
    if len(nodes) <= _NODES_LISTED:
        return nodes
    kinds = nodes.groupby(["topology", "noise", "strategy", "variance"], dropna=False)
    means = {f"mean_{name}": (name, "mean") for name in ("noise_power", "degree", "influence")}
    return kinds.agg(nodes=("node", "size"), **means).reset_index()


def _first_variant(sweep: Sweep, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the study's first links and first problem, for which every matrix is listed."""
    for axis in table.columns.intersection(["links", "problem"]):
        table = table[table[axis] == sweep.cells[axis].iloc[0]]
    return table


def _most_uneven(sweep: Sweep, topology: str) -> NetworkDrawing:
    noise = _first_variant(sweep, sweep.tables["noise"])
    power = noise[noise.topology == topology].groupby("noise", sort=False).noise_power
    profile = (power.max() / power.min()).fillna(1).idxmax()
    cells = _first_variant(sweep, sweep.cells)
    cells = cells[(cells.topology == topology) & (cells.noise == profile)]
    weights = sweep.tables["weights"]
    fixed = weights.strategy[(weights.topology == topology) & (weights.noise == profile)].unique()
    peers = cells[cells.strategy.isin(fixed) & cells.uses_links]
    peers = peers[peers.weights != "adaptive"].sort_values("risk")
    return network(sweep, topology, profile, peers.strategy.iloc[0] if len(peers) else None)


def network(sweep: Sweep, topology: str, noise: str, strategy: str | None) -> NetworkDrawing:
    def rows(table: str) -> pd.DataFrame:
        frame = _first_variant(sweep, sweep.tables[table])
        labels = {"topology": topology, "noise": noise, "strategy": strategy}
        for column in frame.columns.intersection(list(labels)):
            frame = frame[frame[column] == labels[column]]
        return frame

    nodes = rows("noise")
    nodes = nodes.assign(influence=nodes.node.map(rows("influence").set_index("node").influence))
    links = rows("edges")[["source", "target"]]
    weights = rows("weights").set_index(["source", "target"]).weight
    both_ways = [
        weights.reindex(pd.MultiIndex.from_frame(links[ends])).fillna(0).to_numpy(dtype=float)
        for ends in (["source", "target"], ["target", "source"])
    ]
    weight = np.mean(both_ways, axis=0) if len(weights) else 0.2
    return NetworkDrawing(topology, strategy, nodes, links.assign(weight=weight))


def _trust(shown: list[NetworkDrawing]) -> str:
    uneven = max(shown, key=_unevenness)
    sizes = span(len(each.nodes) for each in shown)
    start = f"The {'networks have' if shown[1:] else 'network has'} {sizes} nodes."
    if not all(map(_knows_noise, shown)) and _unevenness(uneven) <= _EVEN:
        return start
    if _unevenness(uneven) <= _EVEN:
        return f"{start} All nodes of a network are equally noisy."
    nodes = uneven.nodes
    noisiest = nodes.loc[nodes.noise_power.idxmax()]
    noise = (
        f"{start} On {named(uneven.topology)}, node {named(noisiest.node)} has "
        f"{number(_unevenness(uneven))} times the noise of the quietest"
    )
    if pd.isna(noisiest.influence):
        return f"{noise}."
    if nodes.influence.max() <= _EVEN * nodes.influence.min():
        return f"{noise}, but {named(uneven.strategy)} gives all nodes the same influence."
    return (
        f"{noise}. {named(uneven.strategy)} gives it {percent(noisiest.influence)} of the "
        f"influence, where an equal share is {percent(1 / len(nodes))}."
    )


def _knows_noise(shown: NetworkDrawing) -> bool:
    """Whether the gradients' noise was calculated, which needs the theory's Hessian."""
    return bool(shown.nodes.noise_power.notna().all())


def is_uneven(sweep: Sweep) -> bool:
    power = _first_variant(sweep, sweep.tables["noise"]).groupby(["topology", "noise"]).noise_power
    return bool((power.max() > _EVEN * power.min()).any())


def _unevenness(shown: NetworkDrawing) -> float:
    power = positive(shown.nodes.noise_power).dropna()
    return power.max() / power.min() if len(power) else 1.0


def noise_scale(shown: list[NetworkDrawing]) -> LogNorm:
    power = positive(pd.concat(each.nodes.noise_power for each in shown)).dropna()
    return LogNorm(power.min(), power.max(), clip=True) if len(power) else LogNorm(1, 1)


def noise_colours(scale: LogNorm, power: pd.Series) -> list[str]:
    """Each node's colour by its noise. Gaps under a factor of two stay near the quiet end."""
    low, high = scale.vmin or 1.0, scale.vmax or 1.0
    position = np.log(positive(power).fillna(low) / low) / np.log(max(high / low, 4))
    return [to_hex(colour) for colour in _COLOURS(position.to_numpy())]


def noise_keys(shown: list[NetworkDrawing], scale: LogNorm) -> list[LegendKey]:
    """Legend keys for the quietest node, the noisiest, and the one nearest to halfway."""
    nodes = pd.concat([each.nodes for each in shown], ignore_index=True)
    logs = np.log(positive(nodes.noise_power)).dropna()
    if logs.empty or np.ptp(logs) <= np.log(_EVEN):
        return []
    levels = np.linspace(logs.min(), logs.max(), 3)
    typical = nodes.loc[[(logs - level).abs().idxmin() for level in levels]]
    labels = [
        when(node.variance, f"added variance {unpadded(node.variance, 3)}, ")
        + f"gradient noise {number(node.noise_power)}"
        for node in typical.itertuples()
    ]
    colours = dict(zip(labels, noise_colours(scale, typical.noise_power), strict=True))
    return [LegendKey(label, colour, None, "o") for label, colour in colours.items()]


def is_noisy(nodes: pd.DataFrame) -> pd.Series:
    """Whether each node is nearer to the noisiest than to the quietest, on a log scale."""
    return nodes.noise_power**2 > nodes.noise_power.min() * nodes.noise_power.max()


def _to_name(nodes: pd.DataFrame) -> pd.DataFrame:
    """The nodes to name: all or, where their names would cover each other, the noisy ones."""
    if len(nodes) <= _MOST_NAMED:
        return nodes
    noisy = nodes[is_noisy(nodes)]
    return noisy if len(noisy) <= _MOST_NAMED else noisy[:0]


def draw_network(shown: NetworkDrawing, scale: LogNorm, axes: Axes, labelled: bool = False) -> None:
    nodes, size = shown.nodes.set_index("node"), len(shown.nodes)
    if nodes.x.isna().any():
        angles = np.linspace(0, 2 * np.pi, size, endpoint=False)
        nodes = nodes.assign(x=np.cos(angles), y=np.sin(angles))
    links = shown.links.iloc[thinned(range(len(shown.links)), _LINKS)]
    ends = [nodes.loc[links[end], ["x", "y"]].to_numpy() for end in ("source", "target")]
    as_pixels = size + len(links) > _AS_PIXELS_FROM
    widths = (0.25 + 5 * links.weight.to_numpy()) * min(1, 6 / np.sqrt(size))
    segments = list(np.stack(ends, axis=1))
    lines = LineCollection(segments, linewidths=widths, color=GREY, alpha=0.6, rasterized=as_pixels)
    axes.add_collection(lines)
    share = (nodes.influence * size).astype(float).fillna(1).clip(upper=6)
    areas = min(130, 1400 / size + 0.5) * (0.3 + 0.7 * share)
    colours = noise_colours(scale, nodes.noise_power)
    dots = axes.scatter(nodes.x, nodes.y, areas, colours, edgecolors="white", zorder=2)
    dots.set(linewidth=0.6 if size < 200 else 0, rasterized=as_pixels, clip_on=False)
    for name, node in _to_name(nodes).iterrows() if labelled else ():
        axes.annotate(shortened(name, 10), (node.x, node.y), (7, 5), textcoords="offset points")
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
