import numpy as np
import pandas as pd
import pytest
from ratebench import InputError
from ratebench.data.prepare import prepare
from ratebench.data.spec import DataSpec


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": np.where(np.arange(100) % 10 == 3, np.nan, rng.normal(50, 5, 100)),
            "colour": rng.choice(["red", "green", "blue"], 100),
            "constant": 0.1,
            "serial": [f"S{i}" for i in range(100)],
            "site": np.arange(100) % 4,
            "y": np.where(np.arange(100) < 5, np.nan, rng.normal(size=100)),
        }
    )


@pytest.fixture
def spec_of(tmp_path):
    def write(frame, **keys):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return DataSpec(path=tmp_path / "table.csv", **keys)

    return write


def test_encoding_equals_a_plain_computation_on_the_training_rows(frame, spec_of):
    data = prepare(spec_of(frame), 0.2, seed=1, set_aside="site")
    train, test = frame.drop(data.test_rows).dropna(subset="y"), frame.loc[data.test_rows]
    filled = train["size"].fillna(train["size"].median())
    expected = (test["size"].fillna(train["size"].median()) - filled.mean()) / filled.std(ddof=0)
    assert data.feature_names == ["size", "colour=blue", "colour=green", "colour=red"]
    np.testing.assert_allclose(
        data.X_test, np.column_stack([expected, pd.get_dummies(test.colour)])
    )
    assert (len(train), len(test)) == (76, 19)
    assert data.y_train.tolist() == train.y.tolist()
    assert data.sites_train.tolist() == train.site.astype(str).tolist()
    said = " ".join(data.notes)
    for fact in (
        "dropped: 5",
        "colour (3)",
        "rows: constant",
        "a date: serial",
        "median: size (9)",
    ):
        assert fact in said


def test_held_out_rows_have_no_say_in_the_training_matrix(frame, spec_of):
    before = prepare(spec_of(frame), 0.2, seed=1)
    frame.loc[before.test_rows, ["size", "colour", "constant", "y"]] = [1e9, "mauve", 7.0, -1.0]
    after = prepare(spec_of(frame), 0.2, seed=1)
    assert np.array_equal(before.X_train, after.X_train)
    assert not after.X_test[:, 1:4].any()


def test_classes_are_split_in_proportion_and_none_is_lost(frame, spec_of):
    spec = spec_of(frame.assign(y=["common"] * 79 + ["rare"] * 20 + ["single"]))
    for seed in range(5):
        data = prepare(spec, 0.2, seed)
        assert data.classes.tolist() == ["common", "rare", "single"]
        assert np.bincount(data.y_test, minlength=3).tolist() == [16, 4, 0]


def test_the_task_follows_the_target_unless_it_is_given(frame, spec_of):
    assert prepare(spec_of(frame.assign(y=frame.site % 2)), 0.2, 0).classes.tolist() == [0, 1]
    assert prepare(spec_of(frame, target="site"), 0.2, 0).classes is None
    assert len(prepare(spec_of(frame, target="site"), 0, 0, task="classification").classes) == 4
    with pytest.raises(InputError, match="regression needs numbers"):
        prepare(spec_of(frame, target="colour"), 0.2, 0, task="regression")
    with pytest.raises(InputError, match="100 different values in 100 rows"):
        prepare(spec_of(frame, target="serial"), 0.2, 0)


def test_tables_with_nothing_to_learn_from_are_refused(frame, spec_of):
    with pytest.raises(InputError, match="no feature is left"):
        prepare(spec_of(frame[["constant", "y"]]), 0.2, 0)
    with pytest.raises(InputError, match="too few"):
        prepare(spec_of(frame[5:7]), 0.2, 0, task="regression")
    with pytest.raises(InputError, match="has no values"):
        prepare(spec_of(frame.assign(y=np.nan)), 0.2, 0)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_unit_of_a_column_does_not_matter(frame, spec_of, scale):
    plain = prepare(spec_of(frame), 0.2, 0)
    scaled = prepare(spec_of(frame.assign(size=frame["size"] * scale)), 0.2, 0)
    np.testing.assert_allclose(scaled.X_train, plain.X_train, atol=1e-12)


def test_the_sine_is_the_slides_grid():
    data = prepare(DataSpec(dataset="sine", rows=32, standardize=False), 0.2, 0)
    assert np.array_equal(data.X_train[:, 0], np.linspace(-5, 5, 32))
    np.testing.assert_allclose(data.y_test, np.sin(np.pi * data.X_test[:, 0]) ** 3)


def test_bundled_data_can_be_sampled():
    data = prepare(DataSpec(dataset="digits", rows=500), 0.2, 0)
    assert (len(data.y_train), len(data.y_test), len(data.classes)) == (400, 100, 10)
