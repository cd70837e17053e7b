import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from ratebench.runtime.store import DiskStore, MissingRecord

SAMPLES = Path(__file__).parent / "samples"
RECORDS = {
    "a": {"risk": np.array([[0.5, np.inf], [np.nan, 1e-300]]), "seeds": np.arange(3)},
    "b": {"note": np.array(["NA", "géant"]), "diverged": np.array(True)},
    "c": {"empty": np.zeros((0, 4))},
}


def assert_holds(store, records):
    for key, record in records.items():
        stored = store.get(key)
        assert list(stored) == list(record)
        for name, array in record.items():
            np.testing.assert_array_equal(stored[name], array, strict=True)


@pytest.fixture
def pack(tmp_path):
    DiskStore(tmp_path).put(RECORDS)
    [pack] = tmp_path.rglob("*.npz")
    return pack


DTYPES = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.unicode_string_dtypes()
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
KEYS, NAMES = st.text("0123456789abcdef", min_size=1), st.from_regex(r"[a-z_]+", fullmatch=True)


@settings(max_examples=30)
@given(
    st.dictionaries(KEYS, st.dictionaries(NAMES, ARRAYS.map(np.transpose), min_size=1, max_size=3))
)
def test_another_process_reads_exactly_what_was_put(tmp_path_factory, records):
    directory = tmp_path_factory.mktemp("store")
    DiskStore(directory).put(records)
    assert_holds(DiskStore(directory), records)


def test_an_open_store_sees_what_another_writer_adds(tmp_path):
    reader = DiskStore(tmp_path)
    assert reader.missing(["z", "b", "a"]) == ["z", "b", "a"]
    DiskStore(tmp_path).put(RECORDS)
    assert reader.missing(["z", "b", "a"]) == ["z"]
    with pytest.raises(MissingRecord, match="run again"):
        reader.get("z")


def test_no_changed_byte_and_no_cut_gives_a_wrong_record(tmp_path, pack):
    whole = pack.read_bytes()
    for position in range(len(whole)):
        flipped = whole[:position] + bytes([whole[position] ^ 0x10]) + whole[position + 1 :]
        for damaged in (flipped, whole[:position]):
            pack.write_bytes(damaged)
            store = DiskStore(tmp_path)
            lost = store.missing(RECORDS)
            assert_holds(store, {key: RECORDS[key] for key in RECORDS if key not in lost})


def test_damage_costs_only_the_damaged_record_and_one_warning(tmp_path, pack, caplog):
    pack.write_bytes(pack.read_bytes().replace("géant".encode("utf-32-le"), bytes(20)))
    store = DiskStore(tmp_path)
    assert store.missing(["a", "b"]) == store.missing(["a", "b"]) == ["b"]
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert pack.name in caplog.text

    store.put({"b": RECORDS["b"]})
    caplog.clear()
    assert_holds(DiskStore(tmp_path), {key: RECORDS[key] for key in "ab"})
    assert not caplog.records


def test_python_objects_are_never_stored(tmp_path):
    with pytest.raises(TypeError, match="numbers or text"):
        DiskStore(tmp_path).put({"a": {"graph": np.array([{}])}})
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_cleaning_keeps_one_intact_copy_of_what_is_used(tmp_path, pack):
    store = DiskStore(tmp_path)
    store.put({"a": RECORDS["a"]})
    store.put({"unused": RECORDS["a"]})
    pack.with_name("wreck.npz").write_bytes(b"pa")

    removed, freed = store.keep_only({"a", "b"})

    assert removed == 3
    assert freed > 0
    assert not pack.with_name("wreck.npz").exists()
    assert store.missing([*RECORDS, "unused"]) == ["c", "unused"]
    assert_holds(DiskStore(tmp_path), {key: RECORDS[key] for key in "ab"})
    assert store.keep_only({"a", "b"}) == (0, 0)


def test_the_released_format_is_read_and_an_earlier_one_is_left_alone(tmp_path):
    shutil.copytree(SAMPLES / "cells", tmp_path, dirs_exist_ok=True)
    [old] = tmp_path.glob("v1/*")
    content = old.read_bytes()
    assert_holds(DiskStore(tmp_path), RECORDS)
    assert DiskStore(tmp_path).keep_only(set())[0] == len(RECORDS)
    assert old.read_bytes() == content


def test_cleaning_opens_no_record_to_more_people(tmp_path):
    DiskStore(tmp_path, umask=0o077).put(RECORDS)
    DiskStore(tmp_path).keep_only({"a"})
    assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.npz")] == [0o600]
