"""A table as a LaTeX tabular, ready for \\input."""

import re
import unicodedata

from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from ratebench.report.content import Table
from ratebench.report.words import printable

_RULES = [
    (
        re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+"),
        lambda power: f"$^{{{unicodedata.normalize('NFKC', power[0]).replace('−', '-')}}}$",
    ),
    (re.compile("ᵀ"), r"$^{\\top}$"),
    (re.compile("[ᵢₖ₀-₉]+"), lambda index: f"$_{{{unicodedata.normalize('NFKC', index[0])}}}$"),
    (re.compile("−"), "$-$"),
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


def tabular(table: Table) -> str:
    kinds = dict.fromkeys(table.text, "l") | {table.prose: r"p{0.42\linewidth}"}
    alignment = "".join(kinds.get(heading, "r") for heading in table.columns)
    head, *body = (" & ".join(map(escape, row)) + r" \\" for row in [table.columns, *table.rows])
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
