"""The look that all figures share, and one colour for each series."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import seaborn as sns

from ratebench.report.figures.chart import INK, LegendKey

# From Seaborn's colorblind palette, then Paul Tol's muted and high-contrast schemes.
BLUE, RED, GREEN, PINK, SKY = (sns.color_palette("colorblind").as_hex()[i] for i in (0, 3, 2, 4, 9))
INDIGO, GOLD, WINE, OLIVE, SLATE = "#332288", "#ddaa33", "#882255", "#999933", "#6b7280"
PALETTE = (BLUE, RED, GREEN, PINK, INDIGO, GOLD, SKY, WINE, OLIVE, SLATE)
_NAMES = ("blue", "red", "green", "pink", "indigo", "gold", "sky", "wine", "olive", "slate")
COLOURS = dict(zip(_NAMES, PALETTE, strict=True))
MARKERS = "os^DvPX<>p"

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper"),
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.labelsize": 9,
    "legend.fontsize": 8.5,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#b9bec6",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e8eaee",
    "grid.linewidth": 0.6,
    "text.parse_math": False,  # a label may hold dollar signs
    "text.hinting": "none",  # or the layout measures text narrower than SVG and PDF set it
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def series_key(label: str, position: int) -> LegendKey:
    return LegendKey(
        label, PALETTE[position % len(PALETTE)], marker=MARKERS[position % len(MARKERS)]
    )


class Series(NamedTuple):
    """A strategy, say, that several figures draw. Equal series look the same in every study."""

    identity: Hashable
    usual_colour: str | None = None
    """A name in COLOURS. It is used where it is free, so that two reports can share a paper."""


def series_keys(studies: Mapping[str, Mapping[str, Series]]) -> dict[str, dict[str, LegendKey]]:
    """The look of each series, by study and label. Those of one study differ if they can."""
    together = [set(held.values()) for held in studies.values()]
    everyone = dict.fromkeys(series for held in studies.values() for series in held.values())
    looks: dict[Series, LegendKey] = {}
    for series in sorted(everyone, key=lambda series: series.usual_colour is None):
        companions = set().union(*(held for held in together if series in held))
        nearby = Counter(looks[other].colour for other in companions if other in looks)
        anywhere = Counter(look.colour for look in looks.values())
        usual = series.usual_colour and COLOURS[series.usual_colour]
        colour = min(PALETTE, key=lambda c: (nearby[c], c != usual, anywhere[c]))
        marker = MARKERS[(PALETTE.index(colour) + anywhere[colour]) % len(MARKERS)]
        looks[series] = LegendKey("", colour, marker=marker)
    return {
        study: {label: replace(looks[series], label=label) for label, series in held.items()}
        for study, held in studies.items()
    }
