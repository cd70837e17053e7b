"""`ratebench predict`: a saved model's predictions for the rows of a file."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

import ratebench
from ratebench.data.spec import Layout
from ratebench.errors import InputError, RunError
from ratebench.runtime.files import write_atomically
from ratebench.runtime.permissions import withheld_by, withholding
from ratebench.runtime.tables import spreadsheet_safe

STANDARD_OUTPUT = Path("-"), Path("/dev/stdout")
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".npz", ".json", ".tsv", ".gz", ".bz2", ".xz", ".zip")
BROKEN_PIPE = 141
"""The exit status that a shell gives a program whose reader has left."""


def predict(model_file: Path, rows: Path, output: Path, **options: Any) -> None:
    """The options are those of `Model.predict_table`, or None where the user gave none."""
    options = {name: value for name, value in options.items() if value is not None}
    model_file, rows, output = (path.expanduser() for path in (model_file, rows, output))
    if output not in STANDARD_OUTPUT:
        _check_output(output, {"model": model_file, "input": rows})
    with _in_the_commands_words():
        model = ratebench.load_model(model_file)
        if hasattr(model, "classes_") and (unused := options.keys() & {"level", "exact"}):
            problem = "a classifier gives probabilities, and no interval; leave the option out"
            raise InputError(problem, (unused.pop(),))
        table = model.predict_table(rows, **options)
    if output in STANDARD_OUTPUT:
        _print(table)
    else:
        _save(table, output, [model_file, rows])


def _check_output(output: Path, inputs: dict[str, Path]) -> None:
    """Refuse, before any work, an output that would do harm or cannot be written."""
    target = Path(os.path.realpath(output))
    for name, path in inputs.items():
        if target.exists() and path.exists() and target.samefile(path):
            raise InputError(f"{output} is the {name}, which would be lost; choose another output")
    if target.is_dir():
        raise InputError(f"{output} is a folder; name a file in it")
    if output.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"cannot write {output.suffix} files; end the name in .csv or .parquet")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{output} is read-only; choose another output")


@contextmanager
def _in_the_commands_words() -> Iterator[None]:
    """Print each warning as a line, and name an option at fault as the command spells it."""
    with warnings.catch_warnings(action="default", category=UserWarning):
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)  # type: ignore[assignment]
        try:
            yield
        except InputError as error:
            if not error.key or error.key[0] not in (*Layout.model_fields, "level", "exact"):
                raise InputError(error.problem) from None
            raise InputError(error.problem, (f"--{error.key[0].replace('_', '-')}",)) from None


def _print(table: pd.DataFrame) -> None:
    try:
        _write(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)


def _save(table: pd.DataFrame, output: Path, inputs: list[Path]) -> None:
    """Write a file that is no more open than the inputs, or than the file that it replaces."""
    if output.exists() and not output.is_file():  # A pipe or a device must stay what it is.
        with output.open("wb") as stream:
            return _write(table, stream, output.suffix)
    target = Path(os.path.realpath(output))
    closed = ~target.stat().st_mode if target.exists() else 0
    try:
        with (
            withholding(withheld_by(inputs, target.parent)),
            write_atomically(target, closed) as file,
        ):
            _write(table, file, output.suffix)
    except RunError as error:  # Its remedy is one for a run.
        cause = getattr(error.__cause__, "strerror", None) or error.__cause__
        raise RunError(f"cannot write {output}: {cause}; choose another output") from None


def _write(table: pd.DataFrame, file: BinaryIO, suffix: str = "") -> None:
    if suffix.lower() == ".parquet":
        table.to_parquet(file, index=False)
    else:
        spreadsheet_safe(table).to_csv(file, index=False, lineterminator="\r\n")
