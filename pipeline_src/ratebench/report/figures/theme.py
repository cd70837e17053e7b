"""The look that all figures share, and one colour for each method."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import seaborn as sns

from ratebench.report.figures.chart import INK, Key
from ratebench.report.inputs import StudyTables

# From Seaborn's colorblind palette, then Paul Tol's muted and high-contrast schemes.
BLUE, RED, GREEN, PINK, SKY = (sns.color_palette("colorblind").as_hex()[i] for i in (0, 3, 2, 4, 9))
INDIGO, GOLD, WINE, OLIVE, SLATE = "#332288", "#ddaa33", "#882255", "#999933", "#6b7280"
PALETTE = (BLUE, RED, GREEN, PINK, INDIGO, GOLD, SKY, WINE, OLIVE, SLATE)
# By kind and weights, so that figures from different reports can share a paper.
_USUAL_COLOURS = {
    ("noncooperative", "None"): SLATE,
    ("centralized", "uniform"): BLUE,
    ("centralized", "optimal"): SKY,
    ("atc", "hastings"): RED,
    ("atc", "metropolis"): GREEN,
    ("atc", "uniform"): OLIVE,
    ("atc", "tuned"): WINE,
    ("atc", "adaptive"): GOLD,
    ("cta", "metropolis"): PINK,
    ("consensus", "metropolis"): INDIGO,
}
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
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def series_key(label: str, position: int) -> Key:
    return Key(label, PALETTE[position % len(PALETTE)], marker=MARKERS[position % len(MARKERS)])


class _Method(NamedTuple):
    settings: str
    """All but the step."""
    repeat: int
    """Counts the strategies of a study that have these settings."""
    usual_colour: str | None


def method_keys(studies: Sequence[StudyTables]) -> dict[str, dict[str, Key]]:
    """By study and strategy. A method looks the same in every study, whatever its label there."""
    methods = {study.label: _methods(study.config.get("strategies", {})) for study in studies}
    together = [set(held.values()) for held in methods.values()]
    everyone = dict.fromkeys(method for held in methods.values() for method in held.values())
    looks: dict[_Method, Key] = {}
    for method in sorted(everyone, key=lambda method: method.usual_colour is None):
        companions = set().union(*(held for held in together if method in held))
        nearby = Counter(looks[other].colour for other in companions if other in looks)
        anywhere = Counter(look.colour for look in looks.values())
        colour = min(PALETTE, key=lambda c: (nearby[c], c != method.usual_colour, anywhere[c]))
        marker = MARKERS[(PALETTE.index(colour) + anywhere[colour]) % len(MARKERS)]
        looks[method] = Key("", colour, marker=marker)
    return {
        study: {label: replace(looks[method], label=label) for label, method in held.items()}
        for study, held in methods.items()
    }


def _methods(strategies: dict[str, dict[str, Any]]) -> dict[str, _Method]:
    seen: Counter[str] = Counter()
    methods = {}
    for label, strategy in strategies.items():
        settings = repr(strategy | {"step": None})
        seen[settings] += 1
        plain = not strategy.get("average_from") and strategy.get("local_steps", 1) == 1
        usual = _USUAL_COLOURS.get((strategy["kind"], str(strategy.get("weights"))))
        first = plain and seen[settings] == 1
        methods[label] = _Method(settings, seen[settings], usual if first else None)
    return methods
