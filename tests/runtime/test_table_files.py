import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ratebench.errors import RunError
from ratebench.runtime.tables import FORMAT, MANIFEST, read_tables, study_directory, write_tables

SAMPLES = Path(__file__).parent / "samples"
TABLE = pd.DataFrame(
    {
        "strategy": ["NA", "1", "=x", "'quoted", "", "géant\r\n2"],
        "metric": ["rmse", None, "null", "-", "nan", "a,b"],
        "=iteration": [1, 10, 100, 1000, -1, 2**60 + 1],
        "risk": [0.1 + 0.2, np.nan, np.inf, -1e-300, 1.0, 5e-324],
        "rank": pd.array([1, None, 3, 4, 5, 6], dtype="Int64"),
        "tied": [True, False] * 3,
    }
)
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4) | st.sampled_from(
    ["NA", "1e3", "007", "True", " =1", "+1", "@a", "\r", "\t", "'", '"']
)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
@pytest.mark.parametrize("rows", [slice(None), slice(1, 2), slice(0)])
def test_tables_come_back_exactly(tmp_path, name, rows):
    table = TABLE[rows].reset_index(drop=True)
    write_tables(tmp_path, {name: table, "model.npz": b"bytes"})
    tables = read_tables(tmp_path)
    assert list(tables) == ["table"]
    pd.testing.assert_frame_equal(tables["table"], table, check_exact=True)
    assert (tmp_path / "model.npz").read_bytes() == b"bytes"


@settings(max_examples=60)
@given(st.lists(TEXT, min_size=1, max_size=4), TEXT)
def test_any_text_survives_and_none_is_a_formula(tmp_path_factory, texts, column):
    directory = tmp_path_factory.mktemp("tables")
    write_tables(directory, {"notes.csv": pd.DataFrame({column: texts})})
    assert read_tables(directory)["notes"][column].tolist() == texts
    with (directory / "notes.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_numbers_among_gaps_stay_numbers(tmp_path):
    columns = {"rank": [1, None], "tied": [True, None], "risk": [-0.5, None], "none": [None] * 2}
    write_tables(tmp_path, {"summary.csv": pd.DataFrame(columns, dtype=object)})
    table = read_tables(tmp_path)["summary"]
    assert table.iloc[0, :3].tolist() == [1, True, -0.5]
    assert table.iloc[1].isna().all()
    assert table["none"].dtype == float


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_released_format_is_still_read(version):
    tables = read_tables(SAMPLES / "tables" / f"v{version}")
    pd.testing.assert_frame_equal(tables["table"], TABLE, check_exact=True)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format": FORMAT + 1, "tables": {}}))
    with pytest.raises(RunError, match="upgrade"):
        read_tables(tmp_path)


def test_each_label_gets_its_own_folder_inside_the_tables(tmp_path):
    plain = ["paper", "mu 0.5", "géant-2012", "NA"]
    odd = [".", "..", "../x", "a/b", "a@2Fb", "-n", "{x}", "$(x)", "%j", "claims.csv", "a\n"]
    long = ["é" * 200, "é" * 201]
    folders = [study_directory(tmp_path, label) for label in plain + odd + long]
    (tmp_path / "claims.csv").touch()
    for folder in folders:
        folder.mkdir()
        assert folder.resolve().parent == tmp_path
    assert [folder.name for folder in folders[: len(plain)]] == plain


def test_every_float_comes_back_bit_for_bit(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"risk": rng.standard_normal(5000) * 10.0 ** rng.integers(-300, 300, 5000)}
    )
    write_tables(tmp_path, {"curves.csv": table})
    pd.testing.assert_frame_equal(read_tables(tmp_path)["curves"], table, check_exact=True)
