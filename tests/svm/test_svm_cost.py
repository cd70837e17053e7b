"""The estimate of an SVM study's time."""

import numpy as np
import pytest
from ratebench.spec import parse
from ratebench.studies.rls.spec import RlsSpec, Svm
from ratebench.studies.rls.study import RlsStudy
from ratebench.studies.rls.svm_cost import Classes, cell_seconds
from scipy import sparse

DEFAULT = parse(Svm, {"kind": "svm"})


@pytest.mark.parametrize(
    ("sizes", "features", "overlap", "seconds"),
    [
        ([170, 285], 30, 0.054, 0.5),
        ([3054, 1269], 5, 0.173, 19.6),
        ([5000, 5000], 8, 0.237, 8.7),
        ([4000, 4000], 10, 0.005, 0.6),
        ([560] * 10, 784, 0.056, 32),
        ([8] * 100, 10, 0.024, 5.5),
        ([6, 7] * 100, 20, 0.008, 24),
    ],
    ids=["breast cancer", "phoneme", "housing", "apart", "images", "100 classes", "200 classes"],
)
def test_it_is_within_three_times_what_studies_have_taken(sizes, features, overlap, seconds):
    found = cell_seconds(DEFAULT, features, Classes(np.array(sizes), overlap), calibrates=True)
    assert seconds / 3 < found < 3 * seconds


def test_a_lone_candidate_needs_no_search_and_a_list_needs_folds_of_each():
    def seconds(costs, calibrates=False):
        model = parse(Svm, {"kind": "svm", "C": costs, "kernel": {"gamma": 1}})
        return cell_seconds(model, 5, Classes(np.array([500, 500]), 0.1), calibrates)

    folds = seconds([1], calibrates=True) - seconds([1])
    assert 3 * seconds([1]) < folds < 5 * seconds([1])
    assert seconds([1, 2, 3]) == pytest.approx(seconds([1]) + 3 * folds)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("distance", "overlap"), [(0, 0.5), (100, 0)])
def test_the_overlap_runs_from_none_to_that_of_chance(form, distance, overlap):
    y = np.append(np.arange(1200) % 4, 4)
    X = np.random.default_rng(0).standard_normal((len(y), 3)) + distance * y[:, None]
    classes = Classes.of(form(X), y)
    assert classes.sizes.tolist() == [300] * 4 + [1]
    # The class of one row is a rival that is hardly ever the nearer.
    assert classes.overlap == pytest.approx(overlap * 3 / 4, abs=0.05)


def test_workers_shorten_a_study_only_by_taking_whole_cells():
    spec = {"data": {"dataset": "iris"}, "models": {"SVM": {"kind": "svm"}}, "splits": 4}
    estimate = RlsStudy(parse(RlsSpec, spec), 0).estimate
    assert estimate.seconds_on(4) == pytest.approx(estimate.cpu_seconds / 4)
    assert estimate.seconds_on(12) == estimate.seconds_on(4)
