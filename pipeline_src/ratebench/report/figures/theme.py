"""The look that all figures share, and one colour for each method."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import seaborn as sns

from ratebench.report.figures.chart import INK, Key
from ratebench.report.inputs import StudyTables

_COLOURBLIND = sns.color_palette("colorblind").as_hex()
# Seaborn's, without those that are too pale for thin lines, and three of Paul Tol's muted scheme.
PALETTE = [*(_COLOURBLIND[i] for i in (0, 3, 2, 4, 1, 9)), "#332288", "#882255", "#999933"]
MARKERS = "os^DvPX<"

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper"),
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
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
    "image.cmap": "viridis",
    "text.parse_math": False,  # a label may hold dollar signs
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def series_key(label: str, position: int) -> Key:
    return Key(label, PALETTE[position % len(PALETTE)], marker=MARKERS[position % len(MARKERS)])


def method_keys(studies: Sequence[StudyTables]) -> dict[str, dict[str, Key]]:
    """By study and strategy. A method looks the same in every study, whatever its label there."""
    methods = {study.label: _methods(study.config.get("strategies", {})) for study in studies}
    looks: dict[str, tuple[str, str]] = {}
    for method in dict.fromkeys(each for held in methods.values() for each in held.values()):
        companions = {
            other for held in methods.values() if method in held.values() for other in held.values()
        }
        nearby = Counter(looks[other][0] for other in companions if other in looks)
        anywhere = Counter(colour for colour, _ in looks.values())
        colour = min(PALETTE, key=lambda colour: (nearby[colour], anywhere[colour]))
        looks[method] = colour, MARKERS[(PALETTE.index(colour) + anywhere[colour]) % len(MARKERS)]
    return {
        study: {
            label: Key(label, looks[method][0], marker=looks[method][1])
            for label, method in held.items()
        }
        for study, held in methods.items()
    }


def _methods(strategies: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Each strategy's settings but for its step, numbered where a study repeats them."""
    seen: Counter[str] = Counter()
    methods = {}
    for label, settings in strategies.items():
        method = repr(sorted((key, value) for key, value in settings.items() if key != "step"))
        seen[method] += 1
        methods[label] = f"{method} {seen[method]}"
    return methods
