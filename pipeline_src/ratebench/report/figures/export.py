"""Draws a chart once, and saves it as one SVG per panel and as one PDF with its legend."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import Bbox

from ratebench.report.figures.chart import Chart, Grid
from ratebench.report.figures.theme import STYLE
from ratebench.report.words import printable, shortened

_PAD, _GAP = 0.08, 0.12  # inches: around a panel, and between its stacked axes
_RASTER_DPI = 150
_TITLE = "panel title"
_NO_SVG_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


def draw(chart: Chart, salt: str) -> tuple[list[str], bytes]:
    """`salt` keeps the ids within these SVGs apart from those of other charts."""
    with _style():
        figure, panels = lay_out(chart)
        images = [
            _svg(figure, cell, axes, f"{salt} {position}")
            for position, (cell, axes) in enumerate(panels)
        ]
        for each in figure.axes:
            each.set_visible(True)
        if chart.on_paper != chart.on_screen:
            arrange(figure, [axes for _, axes in panels], chart.titles, chart.on_paper)
        pdf = io.BytesIO()
        whole = add_legend(figure, chart)
        figure.savefig(
            pdf, format="pdf", bbox_inches=whole, dpi=_RASTER_DPI, metadata={"CreationDate": None}
        )
    return images, pdf.getvalue()


@contextmanager
def _style() -> Iterator[None]:
    """The same figures, whatever the user's matplotlibrc says."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        # The browser has fonts for the scripts that Matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def lay_out(chart: Chart) -> tuple[Figure, list[tuple[Bbox, list[Axes]]]]:
    """The figure, and each panel's cell, in inches, with its axes."""
    figure = Figure()
    FigureCanvasAgg(figure)
    stacks = []
    for panel in chart.panels:
        axes = [figure.add_axes((0, 0, 1, 1)) for _ in chart.heights]
        panel.draw(*axes)
        for each in axes:
            each.set_title("", y=1)  # or Matplotlib measures every tick label to place it
            for axis in (each.xaxis, each.yaxis):
                if isinstance(locator := axis.get_major_locator(), AutoLocator):
                    locator.set_params(nbins=6)  # or the labels change once the axes are fitted
        stacks.append(axes)
    cells = arrange(figure, stacks, chart.titles, chart.on_screen)
    return figure, list(zip(cells, stacks, strict=True))


def arrange(figure: Figure, stacks: list[list[Axes]], titles: list[str], grid: Grid) -> list[Bbox]:
    """Move each panel's axes to their cell of the grid; returns the cells."""
    height, rows = sum(grid.heights), math.ceil(len(stacks) / grid.columns)
    figure.set_size_inches(grid.width * grid.columns, height * rows)
    for text in [text for axes in figure.axes for text in axes.texts]:
        if text.get_label() == _TITLE:
            text.remove()
    cells = []
    for position, (title, axes) in enumerate(zip(titles, stacks, strict=True)):
        row, column = divmod(position, grid.columns)
        cell = Bbox.from_bounds(column * grid.width, (rows - 1 - row) * height, grid.width, height)
        room = _below_title(axes[0], cell, title)
        _fit(axes, room, cell, grid.heights)
        if _separate_tick_labels(axes):
            _fit(axes, room, cell, grid.heights)
        cells.append(cell)
    return cells


def _below_title(axes: Axes, cell: Bbox, title: str) -> Bbox:
    """Write the title in the cell's corner, on two lines at most; returns the room that is left."""
    room = cell.padded(-_PAD)
    if title:
        figure = axes.figure
        x, y = (figure.dpi_scale_trans - figure.transFigure).transform((room.x0, room.y1))
        text = axes.text(x, y, printable(title), transform=figure.transFigure, va="top", size=9.5)
        text.set_label(_TITLE)
        fitting = len(title) * room.width * figure.dpi / max(text.get_window_extent().width, 1)
        if fitting < len(title):
            letters = max(1, int(0.9 * fitting))
            lines = textwrap.wrap(printable(title), letters)
            text.set_text("\n".join([lines[0], shortened(" ".join(lines[1:]), letters)]))
        room.y1 -= 0.08 + 0.16 * len(text.get_text().splitlines())
    return room


def _stack(axes: list[Axes], box: Bbox, heights: tuple[float, ...]) -> None:
    figure = axes[0].figure
    to_fraction = figure.dpi_scale_trans - figure.transFigure
    scale, top = (box.height - _GAP * (len(axes) - 1)) / sum(heights), box.y1
    for each, height in zip(axes, heights, strict=True):
        place = Bbox.from_extents(box.x0, top - height * scale, box.x1, top)
        each.set_position(place.transformed(to_fraction))
        top = place.y0 - _GAP


def _fit(axes: list[Axes], room: Bbox, cell: Bbox, heights: tuple[float, ...]) -> None:
    """Leave just the room that the labels need. One pass: constrained layout takes several."""
    to_inches = axes[0].figure.dpi_scale_trans.inverted()
    inner = cell.padded(-0.5)
    _stack(axes, inner, heights)
    boxes = [each.get_tightbbox(bbox_extra_artists=[], for_layout_only=True) for each in axes]
    outer = Bbox.union([*(box.transformed(to_inches) for box in boxes if box), inner])
    fitted = Bbox(room.get_points() - (outer.get_points() - inner.get_points()))
    fitted.x1 = min(fitted.x1, cell.x1 - 2 * _PAD)
    _stack(axes, fitted, heights)


def _separate_tick_labels(axes: list[Axes]) -> bool:
    """Where the lowest axis's labels touch, thin or slant them. Returns whether they did."""
    lowest = axes[-1]
    low, high = sorted(lowest.get_xlim())
    labels = [each for each in lowest.get_xticklabels() if low <= each.get_position()[0] <= high]
    boxes = [label.get_window_extent().padded(2) for label in labels]
    touching = any(left.overlaps(right) for left, right in pairwise(boxes))
    if not lowest.axison or not touching or labels[0].get_rotation():
        return False
    if lowest.get_xscale() == "log":
        kept = {label.get_position()[0]: label.get_text() for label in labels[::2]}
        for each in axes:
            each.set_xticks(list(kept), list(kept.values()))
    else:
        for label in labels:
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    return True


def add_legend(figure: Figure, chart: Chart) -> Bbox:
    """Put the legend under the panels, where it can cover nothing; returns the whole, in inches."""
    if not chart.keys:
        return figure.bbox_inches
    labels = [shortened(key.label, 48) for key in chart.keys]
    entry_inches = 0.65 + 0.065 * max(map(len, labels))
    legend = figure.legend(
        [Line2D([], [], **key.style) for key in chart.keys],
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(1, int(figure.get_figwidth() / entry_inches)),
        frameon=False,
        handlelength=2.6,
    )
    extent = legend.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
    return Bbox.union([figure.bbox_inches, extent.padded(_PAD)])


def _svg(figure: Figure, cell: Bbox, axes: list[Axes], salt: str) -> str:
    for each in figure.axes:
        each.set_visible(each in axes)
    file = io.StringIO()
    with mpl.rc_context({"svg.hashsalt": salt}):
        figure.savefig(
            file, format="svg", bbox_inches=cell, dpi=_RASTER_DPI, metadata=_NO_SVG_METADATA
        )
    svg = file.getvalue()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1)
    svg = re.sub(r'<g id="\w[\w.]*_\d+"', "<g", svg)  # these repeat from figure to figure
    return re.sub(r"\s*(<[^>]*>)", lambda tag: _compact(tag[1]), svg)


def _compact(tag: str) -> str:
    """Coordinates to a hundredth of a point. Only tags are touched, never the text between."""
    return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split())) if "<image" not in tag else tag
