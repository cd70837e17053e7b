import math
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ratebench.report.figures.axes import batches, thinned
from ratebench.report.words import (
    inside,
    interval,
    listing,
    named,
    number,
    shortened,
    split_sentences,
    unpadded,
)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (8.0, "8"),
        (0.9996, "1.00"),
        (-0.5, "−0.500"),
        (12345.6, "12,346"),
        (0.00099996, "0.00100"),
        (2.314e-4, "2.31×10⁻⁴"),
        (1e50, "1.00×10⁵⁰"),
        (math.inf, "∞"),
        (math.nan, "–"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def parsed(text):
    plain = unicodedata.normalize("NFKC", text.replace("×10", "e")).replace("−", "-")
    return float(plain.replace(",", ""))


@given(st.floats(-1e300, 1e300))
def test_a_number_reads_back_to_three_digits(value):
    assert parsed(number(value)) == pytest.approx(value, rel=5.01e-3, abs=0)


def test_settings_read_as_typed():
    assert [unpadded(each) for each in (0.1, 1e-6, 2.5e-5, 3000)] == [
        "0.1",
        "10⁻⁶",
        "2.5×10⁻⁵",
        "3,000",
    ]


def test_a_narrow_interval_gains_digits():
    assert interval(1.0012, 1.0034) == "1.001 to 1.003"


def test_an_interval_that_leaves_out_one_never_reads_as_if_it_held_it():
    assert interval(1.002, 1.013) == "1.002 to 1.013"
    assert interval(0.95, 0.9997) == "0.9500 to 0.9997"
    assert interval(0.9997, 1.2) == "1.00 to 1.20"


def test_a_full_stop_in_a_label_ends_no_sentence():
    first = f"{named('St. Paul')} takes 0.5 s."
    assert split_sentences(f"{first} It wins.") == [first, "It wins."]


def test_an_estimate_has_the_digits_of_its_interval():
    assert inside(1.0024, 1.0018, 1.0031) == "1.002"
    assert inside(8.3912, 7.46, 9.5) == inside(8.3912, math.nan, math.nan) == "8.39"


def test_the_ends_of_an_interval_share_their_power_of_ten():
    assert interval(9.12e-4, 1.05e-3) == "(9.12 to 10.50)×10⁻⁴"
    assert interval(7.9e-5, 1.36e-4) == "(0.79 to 1.36)×10⁻⁴"
    assert interval(2e-9, 3e-4) == "2.00×10⁻⁹ to 3.00×10⁻⁴"


def test_a_long_list_counts_the_rest():
    assert listing(list("abcdefg"), 3) == "a, b and 5 more"
    assert listing(["a"]) == "a"


def test_shortened_labels_keep_their_ends():
    assert shortened("a long label, mu = 0.25", 12) == "a long… 0.25"


@given(st.integers(1, 300), st.integers(1, 30))
def test_batches_lose_nothing_and_samples_repeat_nothing(size, most):
    parts, sample = batches(range(size), most), thinned(range(size), most)
    assert [item for part in parts for item in part] == list(range(size))
    assert all(0 < len(part) <= most for part in parts)
    assert len(set(sample)) == min(size, most)
