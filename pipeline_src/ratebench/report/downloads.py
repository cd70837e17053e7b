"""Files that the page offers. Each is embedded in it, so the page can be sent on alone."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from ratebench.runtime.files import folded, write_atomically
from ratebench.runtime.tables import spreadsheet_safe, study_directory

_CONTENTS = ".contents"
_FORMATS = {
    ".csv": ("CSV", "text/csv;charset=utf-8"),
    ".pdf": ("PDF", "application/pdf"),
    ".tex": ("LaTeX", "application/x-tex"),
    ".yaml": ("YAML", "application/yaml"),
}


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes

    @property
    def format(self) -> str:
        return _FORMATS[Path(self.name).suffix][0]

    @property
    def address(self) -> str:
        media_type = _FORMATS[Path(self.name).suffix][1]
        return f"data:{media_type};base64,{base64.b64encode(self.content).decode()}"


def file_stems(studies: Iterable[str]) -> dict[str, str]:
    """A distinct and readable start of a file's name for each study. Safe labels stay whole."""
    labels, stems = list(dict.fromkeys(studies)), {}
    taken = set(map(folded, labels))
    for label in labels:
        stem = start = label
        if study_directory(Path(), label).name != label or "  " in label:  # TeX joins spaces
            stem = start = " ".join(re.findall(r"\w[\w.+-]*", label))[:24].strip(" .") or "study"
            for number in count(2):
                if folded(stem) not in taken:
                    break
                stem = f"{start} {number}"
        taken.add(folded(stem))
        stems[label] = stem
    return stems


def csv_download(stem: str, data: pd.DataFrame) -> Download:
    text = spreadsheet_safe(data).to_csv(index=False, float_format="%.9g", lineterminator="\r\n")
    return Download(f"{stem}.csv", text.encode())


def save(directory: Path, downloads: list[Download]) -> None:
    """Write the files, and remove those of the last report. A user's own files there stay."""
    contents = directory / _CONTENTS
    earlier = set(contents.read_text("utf-8").split("\n")) if contents.exists() else set()
    for path in directory.glob("*"):
        if path.name in earlier:
            path.unlink()
    names = "\n".join(download.name for download in downloads)
    for download in [Download(_CONTENTS, names.encode()), *downloads]:
        with write_atomically(directory / download.name) as file:
            file.write(download.content)
