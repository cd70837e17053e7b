"""Sentences and equations as HTML."""

import re

import latex2mathml.converter
from markupsafe import Markup

from ratebench.report.glossary import TERMS
from ratebench.report.words import LABEL_END, LABEL_START, split_at_keys

_LABEL_OR_TERM = re.compile(
    "|".join([f"{LABEL_START}.*?{LABEL_END}", *(f"({term.pattern})" for term in TERMS)])
)


def prose(text: str, explains: bool = False) -> Markup:
    """Escaped text, in which config keys and the labels that `words.named` marked stand out.

    If it `explains`, the first use of each term shows its meaning on hover.
    """
    waiting = dict(enumerate(TERMS, 1)) if explains else {}

    def explained(found: re.Match[str]) -> str:
        term = waiting.pop(found.lastindex or 0, None)
        return (
            Markup('<abbr title="{}">{}</abbr>').format(term.meaning, found[0])
            if term
            else found[0]
        )

    html = Markup().join(
        Markup("<code>{}</code>").format(part)
        if position % 2
        else Markup(_LABEL_OR_TERM.sub(explained, str(Markup.escape(part))))
        for position, part in enumerate(split_at_keys(text))
    )
    opened = html.replace(LABEL_START, Markup('<bdi class="label">'))
    return opened.replace(LABEL_END, Markup("</bdi>"))


def math(latex: str) -> Markup:
    """An equation as MathML. Parts that stand side by side can wrap onto lines of their own."""
    parts = (
        latex2mathml.converter.convert(part.strip(), display="block")
        for part in latex.split(r"\qquad")
    )
    return Markup(f'<div class="equations">{"".join(parts)}</div>')
