"""A figure before it is drawn: its question, its answer, its panels and its legend."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex, to_rgb
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

INK = "#30343b"
GREY = "#8a9099"
SOLID, DASHED, DOTTED, DASH_DOT = (1, 0), (4, 2.2), (1, 1.8), (6, 2, 1, 2)
PAGE_WIDTH, PAGE_HEIGHT = 7.0, 8.2  # inches, with room left for the legend and a caption
_MOST_SQUEEZED = 0.65


@dataclass(frozen=True)
class LegendKey:
    """How a series looks, and its entry in the legend."""

    label: str
    colour: str = INK
    dashes: tuple[float, ...] | None = SOLID
    """Lengths of dashes and gaps; None for no line."""
    marker: str = ""
    hollow: bool = False

    @property
    def style(self) -> dict[str, Any]:
        """The keyword arguments with which `Axes.plot` draws this look."""
        line = "-" if self.dashes == SOLID else (0, self.dashes) if self.dashes else ""
        return {
            "color": self.colour,
            "linestyle": line,
            "linewidth": 1.5 if self.dashes == SOLID else 1.1,
            "marker": self.marker,
            "markersize": 9 if self.marker == "|" else 4.5,
            "markeredgecolor": self.colour,
            "markerfacecolor": "white" if self.hollow else self.colour,
        }

    def styled(self, **changes: Any) -> dict[str, Any]:
        return self.style | changes

    def line(self, dashes: tuple[float, ...]) -> "LegendKey":
        """This look as a line of a darker shade, so that theory shows on top of the simulation."""
        red, green, blue = (0.65 * channel for channel in to_rgb(self.colour))
        shade = to_hex((red, green, blue))
        return replace(self, colour=shade, dashes=dashes, marker="")

    def points(self, hollow: bool = False) -> "LegendKey":
        return replace(self, dashes=None, hollow=hollow)

    @property
    def outline(self) -> str:
        """The marker as the points of an SVG polygon, centred on the origin."""
        marker = MarkerStyle(self.marker)
        # Curves are flattened to within a unit, so the path is enlarged first.
        enlarged = marker.get_transform() + Affine2D().scale(80, -80)
        points = np.array(marker.get_path().to_polygons(enlarged, closed_only=False)[0]) / 10
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[..., None]
    """The function that draws the panel. It takes one Axes for each of the chart's `heights`."""


class PanelGrid(NamedTuple):
    """Where a chart's panels go. `width` and `heights` are those of one panel."""

    columns: int
    width: float
    heights: tuple[float, ...]


@dataclass(frozen=True)
class Chart:
    """A figure. The page shows each panel as its own image, so they stack on a narrow screen."""

    name: str
    """The last part of the names of its files, after the study's label."""
    question: str
    answer: str
    reading: str
    """What the marks mean, and what is left out. It must make sense in a paper, on its own."""
    panels: list[Panel]
    keys: list[LegendKey]
    data: pd.DataFrame
    heights: tuple[float, ...] = (3.1,)
    """The heights in inches of the axes that are stacked in each panel."""
    width: float = 4.4
    narrowest: float = 0.0
    """The width below which a panel's text would collide."""
    table: str = ""
    """The name of the section's table that has its numbers, and stands beneath it."""
    showcase: str = ""
    """The chart's heading on the first screen, which shows the first chart with each heading."""

    @property
    def titles(self) -> list[str]:
        """The panels' titles, numbered where several share one, as the parts of a setting do."""
        titles = [panel.title for panel in self.panels]
        return [
            f"{title} ({titles[: position + 1].count(title)} of {titles.count(title)})"
            if title and titles.count(title) > 1
            else title
            for position, title in enumerate(titles)
        ]

    @property
    def small(self) -> bool:
        """Whether two panels fit side by side on a phone."""
        return self.width < 3

    @property
    def columns(self) -> int:
        panels = len(self.panels)
        if self.small:
            return 3 if panels in (5, 6, 9) else min(panels, 4)
        return min(panels, 2 if panels == 4 or self.width > 4.4 else 3)

    @property
    def on_screen(self) -> PanelGrid:
        return PanelGrid(self.columns, self.width, self.heights)

    @property
    def on_paper(self) -> PanelGrid:
        """The grid that fits a journal's page at full size, so that its text stays legible."""
        panels = len(self.panels)
        if panels == 1:
            return self.on_screen
        columns = 2 if panels in (2, 4) or not self.small else 3 if panels <= 12 else 4
        width = max(min(self.width, PAGE_WIDTH / columns), self.narrowest)
        room = min(width, PAGE_HEIGHT / math.ceil(panels / columns))
        scale = min(1, max(room / sum(self.heights), _MOST_SQUEEZED))
        return PanelGrid(columns, width, tuple(scale * height for height in self.heights))
