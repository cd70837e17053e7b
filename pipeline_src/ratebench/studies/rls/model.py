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
from ratebench.data.features import read_features
from ratebench.data.files import naming
from ratebench.data.new_rows import NewRows, Schema, encode_new_rows
from ratebench.data.sparse import SparseEncoder
from ratebench.errors import InputError
from ratebench.kernels.formats import check_format
from ratebench.rls.observations import LEVEL, check_level
from ratebench.studies.rls.cells import EXACT_STD_ROWS, STD_RANK
from ratebench.studies.rls.probabilities import Calibration

SCHEMA_FORMAT = 2
"""The format of the table's encoding, of which format 1 is a subset. The estimator has its own."""


def usual_std_rank(estimator: Any) -> int | None:
    """The `std_rank` of a study's scores and of its loaded model, which therefore agree."""
    return STD_RANK if len(estimator.dual_coef_) > EXACT_STD_ROWS else None


@dataclass(frozen=True)
class Model:
    estimator: Any
    """A `KernelRLS`, `KernelRLSClassifier` or `KernelSVC`, which works on encoded features."""
    schema: Schema | None
    """The table's encoding. A file from `save_estimator` has none, and its rows are numbers."""
    calibration: Calibration | None = None

    @property
    def classes_(self) -> np.ndarray:
        """A classifier's sorted labels, in the order of the columns of `predict_proba`."""
        return self.estimator.classes_

    def predict(
        self, rows: NewRows, return_std: bool = False, *, exact: bool = False, **options: Any
    ) -> Any:
        """One prediction per raw row, in the target's units or as a class label.

        Columns are found by name, so their order and any further columns do not matter. Rows
        without names must have the training table's columns, with or without the target.
        An array may also hold just the columns that the model uses.
        A Series, or a dict of single values, is one row.
        The options are those of `read_table` that describe a file, such as `decimal`.
        With `return_std`, a regression also gives its deviation, as `KernelRLS.predict` does.
        For a large model that is the study's approximation, unless you ask for the `exact` one.
        """
        if not return_std:
            return self.estimator.predict(self._encode(rows, options))
        self._check_deviation()
        rank = self._std_rank(exact)
        return self.estimator.predict(self._encode(rows, options), True, std_rank=rank)

    def predict_interval(
        self, rows: NewRows, level: float = LEVEL, *, exact: bool = False, **options: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends between which a new observation falls with probability `level`."""
        self._check_deviation()
        rank = self._std_rank(exact)
        return self.estimator.predict_interval(self._encode(rows, options), level, std_rank=rank)

    def predict_proba(self, rows: NewRows, **options: Any) -> np.ndarray:
        """The probability of each of `classes_`, (rows, classes)."""
        self._check_probabilities()
        return self._probabilities(self._encode(rows, options))

    def predict_table(
        self, rows: NewRows, level: float = LEVEL, *, exact: bool = False, **options: Any
    ) -> pd.DataFrame:
        """The column `predicted`, and then `low` and `high` or each class's probability.

        A model that can give neither says why in a warning, and gives just its predictions.
        """
        check_level(level)
        features, classifies = self._encode(rows, options), hasattr(self, "classes_")
        columns = {"predicted": self.estimator.predict(features)}
        try:
            self._check_probabilities() if classifies else self._check_deviation()
        except InputError as error:
            warnings.warn(f"There are only predictions: {error}.", stacklevel=2)
            return _by_target(columns)
        if classifies:
            names = [f"probability_{label}" for label in self.classes_]
            return _by_target(
                columns | dict(zip(names, self._probabilities(features).T, strict=True))
            )
        low, high = self.estimator.predict_interval(features, level, std_rank=self._std_rank(exact))
        return _by_target(columns | {"low": low, "high": high})

    def _std_rank(self, exact: bool) -> int | None:
        return None if exact else usual_std_rank(self.estimator)

    def _probabilities(self, features: Any) -> np.ndarray:
        if self.calibration is None:
            return self.estimator.predict_proba(features)
        return self.calibration.probabilities(self.estimator, features)

    def _check_deviation(self) -> None:
        if hasattr(self, "classes_"):
            raise InputError("a classifier has no deviation and no interval; use predict_proba")
        if not hasattr(self.estimator, "signal_std_"):
            raise InputError("this model was stored without what its deviation needs; fit it again")

    def _check_probabilities(self) -> None:
        if not hasattr(self, "classes_"):
            raise InputError("a regression has no probabilities; use predict_interval")
        if self.calibration is not None:
            if not self.calibration.slopes.size:
                raise InputError(
                    "probabilities need two classes, each in 2 or more training rows or groups; "
                    "run the study on more rows"
                )
        elif self.schema is not None:
            raise InputError(
                "an earlier release saved this model without probabilities; "
                "run its study again to get them"
            )
        elif not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"a {type(self.estimator).__name__} has no probabilities; "
                "fit a KernelRLSClassifierCV, or the model of an rls study"
            )

    def _encode(self, rows: NewRows, options: dict[str, Any]) -> Any:
        if self.schema is None:
            features, notes = read_features(rows, self.estimator, options)
        else:
            features, notes = encode_new_rows(rows, self.schema, options)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return features


def _by_target(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """The columns as a table. With several targets, each has its own, numbered from 0."""
    if columns["predicted"].size == len(columns["predicted"]):
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    targets = range(columns["predicted"].shape[1])
    return pd.DataFrame({f"{name}_{t}": columns[name][:, t] for t in targets for name in columns})


def model_file(estimator: Mapping[str, np.ndarray], schema: Schema) -> bytes:
    """The content of an .npz file: an estimator's arrays, and the schema as JSON text."""
    fields = vars(schema) | {"encoder": schema.encoder.to_json(), "format": SCHEMA_FORMAT}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **estimator, schema=np.array(json.dumps(fields)))
    return file.getvalue()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load the `model.npz` of an `rls` study, or a file from `save_estimator`.

    No pickle is read, so no code in the file can run.
    """
    from ratebench.saved import from_arrays  # Writing a model needs no estimator.

    file = Path(path).expanduser()
    with naming(file):
        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                schema = _schema(str(arrays["schema"])) if "schema" in arrays else None
                return Model(from_arrays(dict(arrays)), schema, Calibration.from_arrays(arrays))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from None
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            problem = "it is not the intact model.npz of an rls study, or file of a saved estimator"
            raise InputError(problem) from None


def _schema(text: str) -> Schema:
    schema = json.loads(text)
    check_format(schema.pop("format"), SCHEMA_FORMAT)
    fields = schema.pop("encoder")
    kind: Any = SparseEncoder if isinstance(fields, dict) else Encoder
    return Schema(encoder=kind.from_json(fields), **schema)
