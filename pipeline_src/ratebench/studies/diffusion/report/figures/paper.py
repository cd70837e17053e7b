"""Figures 1 and 2 of Towfic, Chen and Sayed, from the three cells that they compare."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ratebench.intervals import paired_ratio
from ratebench.report.figures.axes import curve, log_axis, log_limits, thinned
from ratebench.report.figures.chart import Chart, LegendKey, Panel
from ratebench.report.ratios import with_interval
from ratebench.report.words import (
    listing,
    named,
    number,
    percent,
    sentences,
    shortened,
    span,
    unpadded,
    when,
)
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures import networks
from ratebench.studies.diffusion.report.figures.curves import (
    RATIO_READING,
    RISKS,
    WITH_RATIO,
    agreement,
    draw_risks,
    ratio_limits,
    theory_keys,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

QUESTION = "Does it pay for nodes to cooperate, when some are far noisier than others?"


def noise_profile(sweep: Sweep, cells: pd.DataFrame) -> Chart:
    """The chart of the nodes' noise. `cells` are, in order: alone, fusion centre and diffusion."""
    diffusion = cells.iloc[2]
    shown = networks.network(sweep, diffusion.topology, diffusion.noise, diffusion.strategy)
    nodes, scale = shown.nodes, networks.noise_scale([shown])
    noisy = nodes[networks.is_noisy(nodes)]
    return Chart(
        "figure_1",
        "How noisy is each node?",
        f"Variances run from {span(nodes.variance)}. The noisy nodes "
        f"({listing([named(node) for node in noisy.node])}) are {percent(len(noisy) / len(nodes))} "
        f"of the network, and Hastings weights give them {percent(noisy.influence.sum())} of the "
        "influence.",
        "This follows Figure 1 of Towfic, Chen and Sayed. They give no numbers for their noise, "
        "true weights or graph, so these are the config's choices. "
        "In the network, a node's area grows with its influence and a "
        "link's width with its weight.",
        [
            Panel("Added noise", partial(_draw_variances, nodes, scale)),
            Panel(diffusion.topology, partial(networks.draw_network, shown, scale, labelled=True)),
        ],
        [],
        networks.node_data([shown]),
        (2.5,),
    )


def _draw_variances(nodes: pd.DataFrame, scale: LogNorm, axes: Axes) -> None:
    colours = networks.noise_colours(scale, nodes.noise_power)
    bars = axes.bar(range(len(nodes)), nodes.variance, 0.7, color=colours, linewidth=0)
    axes.bar_label(bars, [unpadded(variance, 3) for variance in nodes.variance], padding=2)
    ticks = thinned(range(len(nodes)), len(nodes) if nodes.node.str.len().max() < 4 else 4)
    axes.set_xticks(ticks, [shortened(nodes.node.iloc[tick], 10) for tick in ticks])
    axes.set(
        xlabel="node", ylabel="variance of the added noise", ylim=(0, 1.15 * nodes.variance.max())
    )
    axes.grid(False, axis="x")


def learning(sweep: Sweep, cells: pd.DataFrame) -> Chart:
    data = sweep.curves(cells, [*RISKS, "theory_approximate"])
    shown = window(sweep.each_curve(cells), "risk", "theory_asymptotic")
    draw = partial(draw_risks, sweep, shown, ratio_limits(data, shown), "", cells)
    gaps = (cells.theory_asymptotic / _finals(data).theory_approximate.to_numpy() - 1).abs()
    return Chart(
        "figure_2",
        QUESTION,
        sentences(outcome(sweep, cells), agreement(sweep, cells)),
        sentences(
            "This follows Figure 2 of Towfic, Chen and Sayed. It shows the excess risk (the "
            "regularized KL divergence), averaged over nodes.",
            sweep.means("bands"),
            RATIO_READING,
            shown.note,
            when(
                gaps.notna().any(),
                f"The authors draw their approximations (26) and (27), which lie within "
                f"{number(100 * gaps.max(), 2)}% of Theorem 1 here.",
            ),
        ),
        [Panel("", draw)],
        [*sweep.legend(cells), *theory_keys(sweep, data)],
        data,
        WITH_RATIO,
    )


def _finals(curves: pd.DataFrame) -> pd.DataFrame:
    return curves[curves.iteration == curves.iteration.max()]


def outcome(sweep: Sweep, cells: pd.DataFrame) -> str:
    alone, centre, diffusion = cells.itertuples()
    over_alone = " times the risk of nodes that cooperate by diffusion with Hastings weights"
    return (
        "Nodes that work alone end with "
        f"{with_interval(sweep.ratio(alone, diffusion), over_alone)}. "
        "A fusion centre that weights all nodes equally ends with "
        f"{with_interval(sweep.ratio(centre, diffusion), ' times the risk of diffusion')}."
    )


def each_node(sweep: Sweep, cells: pd.DataFrame) -> Chart | None:
    """The chart of each node's risk, if the table of nodes has whole curves."""
    alone, _, diffusion = cells.itertuples()
    noise = networks.network(sweep, diffusion.topology, diffusion.noise, None).nodes
    data = cells.iloc[[0, 2]][KEY].merge(sweep.tables["nodes"])
    if data.iteration.nunique() < 2:
        return None
    data["noisy"] = data.node.isin(noise.node[networks.is_noisy(noise)])
    shown = window([sweep.curve(alone), sweep.curve(diffusion)], "risk", "theory_asymptotic")
    overshoots = bool(shown.note)
    inside = (_finals(data) if overshoots else data).risk
    shown = Window(shown.extent, log_limits(shown.values, inside, margin=0.02), "")
    colours = {each.strategy: sweep.keys[each.strategy].colour for each in (alone, diffusion)}
    looks = {
        (strategy, noisy): LegendKey(
            f"{strategy}, {'noisy' if noisy else 'quiet'} nodes",
            colour,
            marker="^" if noisy else "o",
            hollow=not noisy,
        )
        for strategy, colour in colours.items()
        for noisy in (True, False)
    }
    return Chart(
        "each_node",
        "Do the noisy nodes converge with the rest?",
        _noisiest_node(sweep, alone, diffusion),
        sentences(
            "One line for each node.",
            sweep.means(),
            when(overshoots, "The early overshoot is cut off."),
        ),
        [Panel("", partial(_draw_nodes, data, looks, shown))],
        list(looks.values()),
        data,
    )


def _noisiest_node(sweep: Sweep, alone: CellRow, diffusion: CellRow) -> str:
    """The sentence on the noisiest and quietest nodes, whose risks are kept for each seed."""

    def over_quietest(noisy: CellRow, quiet: CellRow, words: str) -> str:
        above = sweep.per_seed(noisy, "risk_noisiest")[:, -1]
        below = sweep.per_seed(quiet, "risk_quietest")[:, -1]
        return with_interval(paired_ratio(above, below, noisy.risk_floor), f" times {words}")

    return (
        "With diffusion, the noisiest node ends with "
        f"{over_quietest(diffusion, diffusion, 'the risk of the quietest')}. Working alone, it "
        f"ends with {over_quietest(alone, alone, 'the risk of the quietest')}. Its risk with "
        f"diffusion is {over_quietest(diffusion, alone, 'what the quietest reaches alone')}."
    )


def _draw_nodes(
    data: pd.DataFrame, looks: dict[tuple[str, bool], LegendKey], shown: Window, axes: Axes
) -> None:
    for position, (labels, rows) in enumerate(data.groupby(["strategy", "noisy", "node"])):
        curve(axes, rows.iteration, shown.visible(rows.risk), looks[labels[:2]], position)
    for line in axes.lines:
        line.set(linewidth=0.8, markersize=3.5)
    log_axis(axes, "x", "iteration", shown.extent)
    log_axis(axes, "y", "excess risk", shown.values)
