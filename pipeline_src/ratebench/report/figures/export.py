"""Draws a chart, and saves it as one SVG per panel and as one cropped PDF with its legend."""

import io
import math
import os
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import pairwise, starmap
from multiprocessing import get_context, parent_process
from multiprocessing.process import BaseProcess
from typing import cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import Bbox

from ratebench.report.figures.chart import Chart, PanelGrid
from ratebench.report.figures.theme import STYLE
from ratebench.report.words import printable, shortened

_PAD, _PDF_PAD = 0.08, 0.04  # inches around a panel, and around all that a PDF shows
_RASTER_DPI = 150
_CJK_FONTS = ("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei")
"""TrueType fonts for Chinese, Japanese and Korean. A PDF cannot embed OpenType ones as TrueType."""
_NO_SVG_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


_waiting: list[tuple[Chart, str]] = []
"""The charts to draw. They hold functions that cannot be pickled, so forks inherit this list."""


def draw_all(
    charts: Sequence[tuple[Chart, str]], cores: int
) -> list[tuple[list[str], bytes, bool]]:
    """The result of `draw` for each chart and its salt, made on up to `cores` processes."""
    if min(cores, len(charts)) < 2:
        return list(starmap(draw, charts))
    _waiting[:] = charts
    with ProcessPoolExecutor(min(cores, len(charts)), get_context("fork"), _follow_parent) as pool:
        return list(pool.map(_draw_waiting, range(len(charts))))


def _follow_parent() -> None:
    """End this process with its parent. A pool's would wait for ever after that was killed."""

    def follow() -> None:
        cast(BaseProcess, parent_process()).join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _draw_waiting(index: int) -> tuple[list[str], bytes, bool]:
    return draw(*_waiting[index])


def draw(chart: Chart, salt: str) -> tuple[list[str], bytes, bool]:
    """A chart's SVGs, its PDF, and whether the PDF lacks a font for some letter.

    `salt` keeps the ids within these SVGs apart from those of other charts.
    """
    with _style() as warned:
        figure, panels = lay_out(chart)
        images = [_svg(figure, panel, f"{salt} {at}") for at, panel in enumerate(panels)]
        if chart.on_paper != chart.on_screen:
            figure, panels = lay_out(chart, chart.on_paper)
        for panel in panels:
            panel.set_visible(True)
        pdf = io.BytesIO()
        _add_legend(figure, chart)
        whole = _drawn_extent(figure).padded(_PDF_PAD)
        figure.savefig(
            pdf, format="pdf", bbox_inches=whole, dpi=_RASTER_DPI, metadata={"CreationDate": None}
        )
    return images, pdf.getvalue(), any("missing from" in str(each.message) for each in warned)


@contextmanager
def _style() -> Iterator[list[warnings.WarningMessage]]:
    """Apply the report's style, whatever the user's matplotlibrc says, and record warnings."""
    with mpl.rc_context(), warnings.catch_warnings(record=True) as warned:
        mpl.rcdefaults()
        installed = set(fontManager.get_font_names())
        fallbacks = [name for name in _CJK_FONTS if name in installed][:1]
        mpl.rcParams.update(STYLE | {"font.family": [STYLE["font.family"], *fallbacks]})
        warnings.filterwarnings("always", "Glyph .* missing")
        yield warned


def _drawn_extent(figure: Figure) -> Bbox:
    """The extent in inches of all that is drawn. A network's axes are far larger than it is."""
    # Text would otherwise be measured by the renderer of the last SVG, at another resolution.
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [each.get_window_extent(renderer) for each in figure.legends]
    for part in figure.subfigs:
        boxes += [title.get_window_extent(renderer) for title in part.texts]
        for axes in part.axes:
            if axes.axison:
                boxes.append(cast(Bbox, axes.get_tightbbox(renderer)))
            elif axes.has_data():
                boxes.append(axes.dataLim.transformed(axes.transData).padded(0.16 * figure.dpi))
                boxes += [name.get_window_extent(renderer) for name in axes.texts]
    return Bbox.union(boxes).transformed(figure.dpi_scale_trans.inverted())


def lay_out(chart: Chart, grid: PanelGrid | None = None) -> tuple[Figure, list[SubFigure]]:
    """The figure, as on screen unless a grid is given, and the part of it that each panel fills."""
    grid = grid or chart.on_screen
    rows = math.ceil(len(chart.panels) / grid.columns)
    engine = ConstrainedLayoutEngine(w_pad=_PAD, h_pad=_PAD / 2, wspace=0, hspace=0)
    figure = Figure((grid.width * grid.columns, sum(grid.heights) * rows), layout=engine)
    FigureCanvasAgg(figure)
    parts = figure.subfigures(rows, grid.columns, squeeze=False, facecolor="none")
    panels = list(parts.flat)[: len(chart.panels)]
    for part, panel, title in zip(panels, chart.panels, chart.titles, strict=True):
        panel.draw(
            *part.subplots(len(grid.heights), height_ratios=grid.heights, squeeze=False).flat
        )
        _add_title(part, title, grid.width)
        for each in part.axes:
            each.set_title("", y=1)  # or Matplotlib measures every tick label to place it
            for axis in (each.xaxis, each.yaxis):
                if isinstance(locator := axis.get_major_locator(), AutoLocator):
                    locator.set_params(nbins=6)  # or the labels change once the axes are fitted
    engine.execute(figure)
    if [part for part in panels if _separate_tick_labels(part.axes)]:
        engine.execute(figure)
    figure.set_layout_engine(None)  # or each file that is saved would be laid out again
    return figure, panels


def _add_title(part: SubFigure, title: str, width: float) -> None:
    """Write a panel's title in its corner, on two lines at most."""
    if not title:
        return
    text = part.suptitle(printable(title), x=_PAD / width, ha="left", size=9.5)
    fitting = len(title) * (width - 2 * _PAD) * part.dpi / max(text.get_window_extent().width, 1)
    if fitting < len(title):
        letters = max(1, int(0.9 * fitting))
        lines = textwrap.wrap(printable(title), letters)
        text.set_text("\n".join([lines[0], shortened(" ".join(lines[1:]), letters)]))


def _separate_tick_labels(axes: list[Axes]) -> bool:
    """Where the lowest axis's labels touch, thin or slant them. Returns whether they did."""
    lowest = next((each for each in reversed(axes) if each.axison), axes[-1])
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


def _add_legend(figure: Figure, chart: Chart) -> None:
    if not chart.keys:
        return
    labels = [shortened(key.label, 48) for key in chart.keys]
    entry_inches = 0.6 + 0.06 * max(map(len, labels))
    figure.legend(
        [Line2D([], [], **key.style) for key in chart.keys],
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(1, int(figure.get_figwidth() / entry_inches)),
        frameon=False,
        handlelength=2.6,
        borderpad=0,
    )


def _svg(figure: Figure, panel: SubFigure, salt: str) -> str:
    for each in figure.subfigs:
        each.set_visible(each is panel)
    cell = panel.bbox.transformed(figure.dpi_scale_trans.inverted())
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
    """An SVG tag with its coordinates cut to hundredths. Text between tags is never touched."""
    return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split())) if "<image" not in tag else tag
