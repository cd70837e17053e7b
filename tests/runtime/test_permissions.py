import os

import pytest
import ratebench
from ratebench.runtime.permissions import withheld_by


@pytest.mark.parametrize(
    ("of_file", "of_folder", "inside", "expected"),
    [
        (0o644, 0o755, False, 0),
        (0o640, 0o755, False, 0o007),
        (0o600, 0o755, False, 0o077),
        (0o644, 0o750, False, 0o007),
        (0o644, 0o700, False, 0o077),
        (0o644, 0o700, True, 0),
    ],
)
def test_results_are_as_closed_as_their_data(tmp_path, of_file, of_folder, inside, expected):
    folder, file = tmp_path / "data", tmp_path / "data/rows.csv"
    folder.mkdir()
    file.touch()
    file.chmod(of_file)
    folder.chmod(of_folder)
    (tmp_path / "link.csv").symlink_to(file)
    destination = (folder if inside else tmp_path) / "results"
    assert withheld_by([tmp_path / "link.csv"], destination) == expected


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file to any group")
def test_data_of_another_group_are_not_opened_to_ours(tmp_path):
    (file := tmp_path / "rows.csv").touch()
    file.chmod(0o640)
    os.chown(file, -1, os.getegid() + 1)
    assert withheld_by([file], tmp_path) == 0o077


def test_a_saved_estimator_is_closed_to_others(tmp_path):
    ratebench.save_estimator(ratebench.KernelRLS().fit([[0], [1]], [0, 1]), tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_mode & 0o777 == 0o600
