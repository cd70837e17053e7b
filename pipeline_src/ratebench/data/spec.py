"""Config sections that name a table or a network file."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    StrictInt,
    field_validator,
    model_validator,
)

from ratebench.errors import InputError
from ratebench.spec import Spec, as_list

MAX_NODES = 100_000
MAX_EDGES = 2_000_000
"""The limits on a network, read or generated."""


Column = StrictInt | str
"""A column's name, or its position: 0 is the first and -1 the last."""
Columns = Annotated[tuple[Column, ...], BeforeValidator(as_list)]


class Layout(Spec):
    """How a file is written. Whatever is left out is worked out from the file."""

    encoding: str | None = None
    """The text encoding, such as cp1252, cp1250 or shift_jis."""
    separator: str | None = None
    """The character between cells, or `tab`, or `whitespace`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other of the two may then group thousands."""
    header: bool | None = None
    """Whether the first row of the table names its columns."""
    skip_rows: int | None = Field(None, ge=0)
    """The number of lines above the table."""
    sheet: str | None = None
    """The name of the sheet in a workbook."""

    @field_validator("encoding")
    @classmethod
    def _name_encoding(cls, encoding: str | None) -> str | None:
        try:
            b" ".decode(encoding or "ascii", "ignore")  # Not every codec is one of text.
            return encoding and codecs.lookup(encoding).name
        except (LookupError, ValueError):
            raise InputError("unknown encoding; give a name such as utf-8 or cp1252") from None

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("\\t", "tab") else separator
        if separator not in (None, "whitespace") and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError('give one character, such as ";", or tab, or whitespace')
        return "whitespace" if separator == " " else separator


class TableOptions(Layout):
    """Which columns of a table are used, and as what."""

    target: Column | None = None
    """The column to predict, by name or by position from 0. The last by default."""
    ignore: Columns = ()
    """Columns to leave out, such as an id."""
    categorical: Columns = ()
    """Columns whose values are categories even where they look like numbers."""
    missing: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Cells that mean no value, besides empty cells, NA, ? and the like."""


class DataSpec(TableOptions):
    """A table: a file of the user's, or a data set that needs no download."""

    path: Path | None = None
    """A CSV, TSV, whitespace-separated, Parquet, Excel, ARFF or LIBSVM file."""
    dataset: Literal["breast_cancer", "diabetes", "digits", "iris", "wine", "sine"] | None = None
    """A data set that scikit-learn ships, or `sine`: sin³(πx) at evenly spaced x on [−5, 5]."""
    rows: int | None = Field(None, ge=2, le=10_000_000)
    """Use at most this many rows, drawn at random. For `sine`, the number of training points."""
    groups: Column | None = None
    """A column, such as a subject's id, whose rows stay on one side of every split. No feature."""
    standardize: bool = True
    """Give each numeric feature mean 0 and variance 1 on the training rows."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise InputError("give either path or dataset")
        for key in Layout.model_fields if self.dataset else ():
            if getattr(self, key) is not None:
                raise InputError("this key describes a file; remove it or give path", (key,))
        return self

    def files(self) -> list[Path]:
        return [self.path] if self.path else []


NetworkFormat = Literal[
    "graphml", "gml", "pajek", "matrix_market", "edges", "neighbours", "adjacency", "coordinates"
]


class NetworkOptions(Layout):
    """How a file becomes a graph."""

    format: NetworkFormat | None = None
    """What the file holds, where its name and content do not tell."""
    radius: PositiveFloat | None = None
    """For node coordinates: nodes this close or closer are linked."""
    directed: bool = False
    """Keep each link's direction, from source (or row) to target (or column)."""
    largest_component: bool = False
    """Keep the largest component of a disconnected graph instead of refusing it."""
    source: Column | None = None
    """In a list of links: the column of the node that a link starts at."""
    target: Column | None = None
    """In a list of links: the column of the node that a link ends at."""
    node: Column | None = None
    """Beside coordinates: the column that names the nodes."""
    coordinates: Columns = ()
    """The columns of a position, in the units of `radius`."""
    latitude: Column | None = None
    """The column of latitudes in degrees. `radius` is then in kilometres."""
    longitude: Column | None = None
    ignore: Columns = ()
    """Columns of links or coordinates to leave out."""
    comments: bool | None = None
    """Whether # and % start comments, or may be part of a node's name."""
    graph: StrictInt | str | None = None
    """The graph to read from a file of several: its id, or its position from 0."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for pair in (("source", "target"), ("latitude", "longitude")):
            if len(lacking := [key for key in pair if getattr(self, key) is None]) == 1:
                raise InputError(f"give both {' and '.join(pair)}", (lacking[0],))
        if self.coordinates and self.latitude is not None:
            raise InputError("give this, or latitude and longitude", ("coordinates",))
        return self


class NetworkFileSpec(NetworkOptions):
    """A network read from a file."""

    kind: Literal["file"]
    path: Path
    """A file of links, neighbours or node coordinates, an adjacency matrix, GraphML and others."""
