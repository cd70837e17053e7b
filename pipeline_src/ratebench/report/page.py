"""The report: one self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ratebench.report.inputs import StudyTables
from ratebench.runtime.files import write_atomically


def render(
    studies: Sequence[StudyTables], claims: pd.DataFrame, provenance: dict[str, Any], path: Path
) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("ratebench.report"), autoescape=True)
    page = templates.get_template("page.html").render(
        studies=studies, claims=claims, provenance=provenance
    )
    with write_atomically(path) as file:
        file.write(page.encode())
