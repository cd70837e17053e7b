"""From the text of a list of links to rows of cells, without comments and networkx's extras."""

import re
from collections import Counter

from ratebench.data.numbers import is_number
from ratebench.data.rows import WHITESPACE, FileRows, split_text
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError

_EXTRAS = re.compile(r"^```.*|[ \t,;]\{(?:['\"][^\n]*)?\}[ \t]*$", re.MULTILINE)
"""A Markdown fence, or the attributes that networkx appends to a link."""
_TUPLES = re.compile(r"^(\([^()\n]*\))([ \t,;])(\([^()\n]*\))", re.MULTILINE)
_COMMENT = re.compile(r"(^[ \t]*[#%]|[ \t]#)(?!N/A|[A-Z/0]+[!?]).*$", re.MULTILINE)
"""A comment, to the end of its line. A spreadsheet's error, such as #REF!, starts none."""
_REMARK = re.compile(r"^[ \t]*[#%]+(?:[ \t].*)?$")


def split_lines(text: str, options: NetworkOptions) -> FileRows:
    text = _TUPLES.sub(r'"\1"\2"\3"', _EXTRAS.sub("", text))
    if options.comments is False or not _COMMENT.search(text):
        return split_text(text, options, comments=False)
    bare = _COMMENT.sub("", text)
    if not bare.strip():
        nothing = FileRows([], WHITESPACE)
        return split_text(_without_comments(text, nothing), options, comments=False)
    found = split_text(bare, options, comments=False)
    numbered = len(found.rows[-1].cells) > 1 or len(found.rows) > 1
    numbered &= all(is_number(cell) for row in found.rows[1:] for cell in row.cells[:2])
    if options.comments or numbered:
        # NumPy writes the names of the columns as a comment.
        above = split_text(re.sub(r"(?m)^[ \t]*(%|#\S).*$|(?<=\S)[ \t]+#.*$", "", text), options)
        return FileRows(found.rows, found.separator, above.comments, found.notes)
    return split_text(_without_comments(text, found), options, comments=False)


def _without_comments(text: str, bare: FileRows) -> str:
    """The text without its comments.

    Among named nodes a # may be part of a name. `bare` is the text read as if it never were.
    """
    lines, spaced = text.split("\n"), bare.separator == WHITESPACE
    first = bare.rows[0].line if bare.rows else len(lines)
    width = Counter(len(row.cells) for row in bare.rows).most_common(1)[0][0] if bare.rows else 2
    mark = None if spaced else bare.separator
    later = {
        cell.strip() for line in lines for cell in line.split(mark)[1:] if not _REMARK.match(line)
    }
    for i, line in enumerate(lines):
        cells = [cell.strip() for cell in line.split(mark)] or [""]
        if line.lstrip()[:1] in ("#", "%"):
            if cells[0] in later and len(cells[0]) > 1:
                continue
            is_remark = _REMARK.match(line) and (spaced or i < first)
            if len(cells) == width and not is_remark:  # It could be a link.
                raise _undecided(i)
            lines[i] = ""
        elif spaced:
            lines[i] = re.sub(r'^(\s*(?:"[^"]*"|\S+)\s+(?:"[^"]*"|\S+)[^#"]*)\s#.*$', r"\1", line)
        elif re.search(r"\s#(\s|$)", re.sub('"[^"]*"', "", line)):
            raise _undecided(i)
    return "\n".join(lines)


def _undecided(position: int) -> InputError:
    problem = f"line {position + 1} has a # or % that could start a comment or be part of a name"
    return InputError(f"{problem}; set comments to true or false", ("comments",))
