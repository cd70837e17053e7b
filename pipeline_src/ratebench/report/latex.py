"""Tables and figures as LaTeX, ready for \\input."""

import math
import re
import textwrap
import unicodedata

import numpy as np
from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from ratebench.report.content import Table
from ratebench.report.figures.chart import Chart
from ratebench.report.words import printable, sentences, split_at_keys, unmarked

_LINE = 340.0
"""The width that a table may take, in points. A plain article's text is 345 wide."""
_GAP = 7.5
_NUMBERS_SHARE, _LABELS_SHARE = 0.55, 0.7
"""The largest share of a line that the numbers, and the labels, may claim."""
_LINES_ON_A_PAGE = 40
_SIZES = [(r"\normalsize", 1.0), (r"\small", 0.93), (r"\footnotesize", 0.86)]
"""LaTeX's font sizes, each with the relative width of its letters."""
_WIDTHS = [
    ("il.,:;'!|j", 3.0),
    (" ftr()-[]", 4.0),
    ("0123456789acesz/–", 5.0),
    ("bdghknopquvxy", 5.6),
    ("WM%@", 10.3),
]
_OTHER_WIDTH = 8.4

_RULES = [
    (
        re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+"),
        lambda power: f"$^{{{unicodedata.normalize('NFKC', power[0]).replace('−', '-')}}}$",
    ),
    (re.compile("ᵀ"), r"$^{\\top}$"),
    (re.compile("[ᵢₖ₀-₉]+"), lambda index: f"$_{{{unicodedata.normalize('NFKC', index[0])}}}$"),
    (re.compile("−"), "$-$"),
    (re.compile("÷"), r"$\\div$"),
    (re.compile("[<>]"), r"$\g<0>$"),
    (re.compile("×"), r"$\\times$"),
    (re.compile(r"\|"), r"\\textbar"),
    # After the \\ that ends a row, these would be read as its options; two hyphens make a dash.
    (re.compile(r"[\[*]|-(?=-)"), r"{\g<0>}"),
]
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_REGEX, _RULES), "defaults"],
    unknown_char_warning=False,
)


def escape(text: str) -> str:
    return _ENCODER.unicode_to_latex(printable(text))


def figure(chart: Chart, stem: str, setup: str) -> str:
    """A `figure` around the chart's PDF, with a caption that needs nothing else of the report."""
    text = unmarked(
        "".join(split_at_keys(sentences(chart.question, chart.answer, chart.reading, setup)))
    )
    # A word that may be wider than a line can break after every 20 letters.
    caption = " ".join(
        r"\hfil\allowbreak\hfilneg{}".join(map(escape, re.findall(".{1,20}", word)))
        for word in text.split()
    )
    # The picture leaves its caption room on the page.
    height = np.clip(0.9 - _length(text) / _LINE / _LINES_ON_A_PAGE, 0.2, 0.7)
    label = re.sub(r"\W+", "-", stem).encode("punycode").decode().removesuffix("-")
    size = rf"width=\linewidth,height={height:.2f}\textheight,keepaspectratio"
    return "\n".join(
        [
            r"% Needs \usepackage{graphicx}, and the PDF beside this file.",
            r"\begin{figure}[tp]",
            r"\centering",
            r"\ifx\CurrentFilePath\empty\else\graphicspath{{\CurrentFilePath/}}\fi",
            rf"\includegraphics[{size}]{{{stem}.pdf}}",
            rf"\caption[{{{escape(chart.question)}}}]{{{caption}}}",
            rf"\label{{fig:{label}}}",
            r"\end{figure}" + "\n",
        ]
    )


def tabular(table: Table) -> str:
    """The table's title and its rows, in as many tabulars as it takes to fit a plain article."""
    labels = [name for name in table.columns if name in table.text]
    numbers = [name for name in table.columns if name not in table.text]
    widths = {name: _width(name, cells) for name, cells in table.columns.items()}
    whole = sum(widths.values())
    size, scale = next((each for each in _SIZES if whole * each[1] <= _LINE), _SIZES[-1])
    room = _LINE / scale
    # Labels wrap if they would leave too little for the numbers.
    spare = room - min(sum(widths[name] for name in numbers), room * _NUMBERS_SHARE)
    longest = (
        max(map(_length, " ".join([n, *table.columns[n]]).split()), default=0) for n in labels
    )
    spare = max(spare, min(len(labels) * (_GAP + max(longest, default=0)), room * _LABELS_SHARE))
    groups = _with_their_ends(numbers)
    widest = max((sum(map(widths.__getitem__, group)) for group in groups), default=0)
    wrapped = _shares({name: widths[name] for name in labels}, min(spare, room - widest))
    left = room - sum(wrapped.get(name, widths[name]) for name in labels)
    parts: list[list[str]] = [[]]
    for together in groups:
        if parts[-1] and sum(widths[each] for each in (*parts[-1], *together)) > left:
            parts.append([])
        parts[-1] += together
    alignment = {name: "l" if name in labels else "r" for name in widths}
    alignment |= {n: rf"p{{{(width - _GAP) * scale:.0f}pt}}" for n, width in wrapped.items()}
    heights = [
        max([1, *(math.ceil(1.3 * _length(row[n]) / (w - _GAP)) for n, w in wrapped.items())])
        for row in (dict(zip(table.columns, cells, strict=True)) for cells in table.rows)
    ]
    pages = np.cumsum(heights) // _LINES_ON_A_PAGE
    pieces = [
        _piece(table, [*labels, *part], np.flatnonzero(pages == page).tolist(), alignment, wrapped)
        for part in parts
        for page in np.unique(pages)
    ]
    start = [r"% Needs \usepackage{booktabs}.", rf"{{{size}\setlength{{\tabcolsep}}{{3pt}}"]
    title = rf"{{\raggedright\noindent {escape(table.title)}\par}}\nopagebreak"
    return "\n".join([*start, title, *pieces, "}"]) + "\n"


def _with_their_ends(headings: list[str]) -> list[list[str]]:
    """The columns in groups that no split may part: an estimate, and its interval or range."""
    groups: list[list[str]] = []
    for heading in headings:
        if groups and heading.lower().endswith(("interval", "range")):
            groups[-1].append(heading)
        else:
            groups.append([heading])
    return groups


def _length(text: str) -> float:
    """A generous width in points, in Computer Modern at 10 points."""
    return sum(
        next((width for letters, width in _WIDTHS if c in letters), _OTHER_WIDTH) for c in text
    )


def _heading(name: str) -> list[str]:
    return textwrap.wrap(printable(name), 12) or [""]


def _width(name: str, cells: list[str]) -> float:
    return _GAP + max(map(_length, [*_heading(name), *cells]))


def _shares(widths: dict[str, float], room: float) -> dict[str, float]:
    """The widths of the columns that must wrap. The narrow ones keep theirs."""
    waiting = sorted(widths, key=widths.__getitem__)
    while waiting and widths[waiting[0]] <= room / len(waiting):
        room -= widths[waiting.pop(0)]
    return {name: room / len(waiting) for name in waiting}


def _piece(
    table: Table,
    names: list[str],
    rows: list[int],
    alignment: dict[str, str],
    wrapped: dict[str, float],
) -> str:
    def cell(name: str, text: str) -> str:
        text = printable(text)
        if name not in wrapped:
            return escape(text)
        # A word that is wider than its column may break anywhere.
        words = [
            r"\allowbreak{}".join(
                map(escape, word if _length(word) > wrapped[name] - _GAP else [word])
            )
            for word in text.split()
        ]
        return r"\raggedright " + " ".join(words)

    def head(name: str) -> str:
        if name in wrapped or len(lines := _heading(name)) == 1:
            return cell(name, name)
        return rf"\shortstack[{alignment[name]}]{{" + r"\\".join(map(escape, lines)) + "}"

    columns, end = table.columns, r" \tabularnewline"
    return "\n".join(
        [
            r"\smallskip\noindent",
            rf"\begin{{tabular}}{{{''.join(alignment[name] for name in names)}}}",
            r"\toprule",
            " & ".join(map(head, names)) + end,
            r"\midrule",
            *(" & ".join(cell(name, columns[name][row]) for name in names) + end for row in rows),
            r"\bottomrule",
            r"\end{tabular}\par",
        ]
    )
