"""The model that an `rls` study saves: a fitted estimator with the encoding of its table."""

import io
import json
import os
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.encoder import Encoder
from ratebench.data.files import naming
from ratebench.data.new_rows import NewRows, Schema, encode_new_rows
from ratebench.data.sparse import SparseEncoder
from ratebench.errors import InputError
from ratebench.kernels.formats import check_format

SCHEMA_FORMAT = 2
"""The format of the table's encoding, of which format 1 is a subset. The estimator has its own."""


@dataclass(frozen=True)
class Model:
    estimator: Any
    """A `KernelRLS`, `KernelRLSClassifier` or `KernelSVC`, which works on encoded features."""
    schema: Schema

    def predict(self, rows: NewRows, return_std: bool = False, **options: Any) -> Any:
        """One prediction per raw row, in the target's units or as a class label.

        Columns are found by name, so their order and any further columns do not matter. Rows
        without names must have the training table's columns, with or without the target.
        An array may also hold just the columns that the model uses.
        A Series, or a dict of single values, is one row.
        The options are those of `read_table` that describe a file, such as `decimal`.
        With `return_std`, a regression also gives its deviation, as `KernelRLS.predict` does.
        """
        if return_std and hasattr(self.estimator, "classes_"):
            raise InputError("a classifier has no deviation", ("return_std",))
        features, notes = encode_new_rows(self._named(rows), self.schema, options)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        if return_std:
            return self.estimator.predict(features, return_std=True)
        return self.estimator.predict(features)

    def _named(self, rows: NewRows) -> NewRows:
        """The rows, with column names if they are an array of just the model's columns."""
        encoder = self.schema.encoder
        if isinstance(rows, np.ndarray) and isinstance(encoder, Encoder):
            names = [column.name for column in encoder.columns]
            if rows.shape[1:] == (len(names),):
                return pd.DataFrame(rows, columns=names)
        return rows


def model_file(estimator: Mapping[str, np.ndarray], schema: Schema) -> bytes:
    """The content of an .npz file: an estimator's arrays, and the schema as JSON text."""
    fields = vars(schema) | {"encoder": schema.encoder.to_json(), "format": SCHEMA_FORMAT}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **estimator, schema=np.array(json.dumps(fields)))
    return file.getvalue()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load the `model.npz` of an `rls` study. No pickle is read, so no code in it can run."""
    from ratebench.saved import from_arrays  # Writing a model needs no estimator.

    file = Path(path).expanduser()
    with naming(file):
        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                schema = json.loads(str(arrays["schema"]))
                check_format(schema.pop("format"), SCHEMA_FORMAT)
                fields = schema.pop("encoder")
                kind: Any = SparseEncoder if isinstance(fields, dict) else Encoder
                encoder = kind.from_json(fields)
                return Model(from_arrays(dict(arrays)), Schema(encoder=encoder, **schema))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from None
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError("it is not the intact model.npz of an rls study") from None
