"""What a split keeps together, what it never empties, and which columns are no features."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from ratebench import InputError
from ratebench.data.prepare import prepare
from ratebench.data.spec import DataSpec
from ratebench.data.units import units_of
from scipy import sparse


def measured(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=["a", "b", "y"])


@pytest.fixture
def spec_of(tmp_path):
    def write(frame, **keys):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return DataSpec(path=tmp_path / "table.csv", target="y", **keys)

    return write


def sides(frame, data):
    return frame.drop(data.test_rows), frame.loc[data.test_rows]


@pytest.mark.parametrize("originals", [np.arange(130) % 100, np.arange(300) % 100])
@pytest.mark.parametrize("label", [lambda i: 0, lambda i: i, lambda i: f"S{i}"])
def test_copies_stay_on_one_side_whatever_their_ids(spec_of, originals, label):
    frame = measured(100).iloc[originals].reset_index(drop=True)
    spec = spec_of(frame.assign(id=list(map(label, frame.index))))
    for seed in range(3):
        train, test = sides(frame, prepare(spec, 0.2, seed))
        assert not set(train.a) & set(test.a)
        assert len(test) == pytest.approx(0.2 * len(frame), abs=1)


def test_one_row_with_very_many_copies_does_not_swell_the_test_set(spec_of):
    spec = spec_of(measured(60).iloc[np.arange(100).clip(max=59)])
    assert {len(prepare(spec, 0.2, seed).y_test) for seed in range(10)} == {20}


@pytest.mark.parametrize(("levels", "noise"), [(3, 0), (3, 1), (30, 1)])
def test_rows_that_repeat_by_nature_are_split_one_by_one(spec_of, levels, noise):
    frame = pd.DataFrame({"dose": np.arange(300) % levels / 2})
    frame["y"] = frame.dose + noise * measured(300).y
    train, test = sides(frame, prepare(spec_of(frame), 0.2, 0))
    assert set(test.dose) <= set(train.dose)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array, da.from_array])
@pytest.mark.parametrize("n", [50, 200])
def test_twins_are_the_rows_that_a_plain_comparison_finds_equal(wrap, n):
    random = np.random.default_rng(0)
    distinct = random.normal(size=(40, 3)) * (random.random((40, 3)) < 0.8)
    distinct[:3] = [[0.0, 1, 2], [-0.0, 1, 2], [0, 2, 1]]
    rows = distinct[np.arange(n) % 40]
    units = units_of(wrap(rows), rows.sum(axis=1))
    assert np.array_equal(units[:, None] == units, (rows[:, None] == rows).all(axis=2))


def test_a_copy_joins_two_groups_unless_that_leaves_nothing_to_split():
    rows, groups = measured(40).to_numpy(copy=True), np.arange(40) // 4
    rows[4] = rows[0]
    assert units_of(rows, rows[:, 2], groups).tolist() == (groups - 1).clip(0).tolist()
    rows[::4] = rows[0]
    assert units_of(rows, rows[:, 2], groups).tolist() == groups.tolist()


@pytest.mark.parametrize("keys", [{}, {"ignore": "subject"}, {"rows": 150}, {"groups": -1}])
def test_groups_stay_whole_and_a_rare_class_reaches_both_sides(spec_of, keys):
    frame = measured(210).assign(subject=np.repeat(np.arange(20), np.arange(1, 21)))
    frame["y"] = (frame.subject > 14) & (frame.index % 3 == 0)
    spec = spec_of(frame, **{"groups": "subject"} | keys)
    for seed in range(5):
        data = prepare(spec, 0.2, seed)
        assert not set(data.groups_train) & set(frame.subject[data.test_rows].astype(str))
        assert data.feature_names == ["a", "b"]
        assert set(data.y_train) == set(data.y_test) == {0, 1}


@pytest.mark.parametrize(
    ("subject", "groups", "message"),
    [
        ([1] * 30, "subject", "30 usable rows in 1 groups are too few"),
        ([1, 2, None] * 10, "subject", "groups: row 3 has no value in column 'subject'"),
        ([1, 2] * 15, "y", "groups: 'y' is the target"),
        ([1, 2] * 15, "subjet", "groups: .*did you mean 'subject'"),
    ],
)
def test_groups_that_cannot_be_followed_are_refused(spec_of, subject, groups, message):
    with pytest.raises(InputError, match=message):
        prepare(spec_of(measured(30).assign(subject=subject), groups=groups), 0.2, 0)


def test_two_rows_of_a_rare_class_are_enough_to_test_on_one(spec_of):
    spec = spec_of(measured(100).assign(y=np.arange(100) < 2))
    assert np.bincount(prepare(spec, 0.2, 0).y_test).tolist() == [19, 1]


SITES = [f"c{k}" for k in np.repeat(np.arange(12), [8] * 4 + [1] * 8)]


@pytest.mark.parametrize("keys", [{}, {"rows": 16}, {"groups": "pair"}])
def test_every_site_keeps_a_training_row(spec_of, keys):
    spec = spec_of(measured(40).assign(site=SITES, pair=np.arange(40) // 2), **keys)
    for seed in range(15):
        data = prepare(spec, 0.25, seed, set_aside="site")
        assert set(data.sites_train) == set(SITES)
        assert len(data.y_test) == keys.get("rows", 40) / 4


def test_sites_that_are_the_groups_are_held_out_whole_and_as_many_each_time(spec_of):
    frame = measured(40).assign(site=SITES)
    for seed in range(10):
        data = prepare(spec_of(frame, groups="site"), 0.25, seed, set_aside="site")
        assert set(data.sites_train) == set(SITES) - set(frame.site[data.test_rows])
        assert len(set(data.sites_train)) == 9


@pytest.mark.parametrize(
    ("column", "is_feature"),
    [
        (np.arange(60), False),
        (1060 - np.arange(60), False),
        (np.random.default_rng(0).permutation(60), False),
        (np.delete(np.arange(70), np.arange(0, 70, 7)), False),
        (np.r_[:45, :15], False),
        (np.arange(60) % 12, True),
        (np.arange(60) // 3, True),
        (np.arange(60) / 10, True),
        (np.random.default_rng(0).integers(60, size=60), True),
        (np.sort(np.random.default_rng(0).choice(1000, 60, replace=False)), True),
    ],
)
def test_a_column_that_only_counts_the_rows_is_no_feature(spec_of, column, is_feature):
    data = prepare(spec_of(measured(60).assign(number=column), rows=25), 0.2, 0)
    assert ("number" in data.feature_names) == is_feature


def test_a_count_that_is_the_only_feature_stays(spec_of):
    frame = measured(60).assign(a=np.arange(60), b=1)
    assert prepare(spec_of(frame), 0.2, 0).feature_names == ["a"]
