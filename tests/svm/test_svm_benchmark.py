"""The benchmark's cases with several classes."""

import gzip

import numpy as np
from ratebench.benchmark import svm, svm_classes
from ratebench.kernels.executor import Executor, using


def test_missing_images_are_skipped_with_the_reason(tmp_path, capsys):
    svm.main(["--cases", "images", "--images", str(tmp_path)])
    assert f"Skipped, as {tmp_path / svm_classes.IMAGES} is missing" in capsys.readouterr().out


def test_both_cases_solve_the_problem_of_svc(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ratebench.benchmark.flops.ORDER", 200)
    labels = np.arange(60, dtype=np.uint8) % 3
    pixels = np.random.default_rng(0).integers(50, size=(60, 784)) + 100 * labels[:, None]
    (tmp_path / svm_classes.IMAGES).write_bytes(
        gzip.compress(bytes(16) + bytes(pixels.astype("u1")))
    )
    (tmp_path / svm_classes.LABELS).write_bytes(gzip.compress(bytes(8) + bytes(labels)))
    options = ["--scale", "0.004", "--repeats", "1", "--images", str(tmp_path)]
    svm.main(["--cases", "classes", "images", *options])
    printed = capsys.readouterr().out
    assert printed.count("equal to SVC's: 1\n") == 2
    assert "share of the processor's limit" in printed


def test_flops_are_counted_by_precision(small_rounds):
    """Each entry is made once in single precision, and those among support vectors in double."""
    X, y = np.random.default_rng(0).standard_normal((120, 100)), np.arange(120) % 2
    with using(Executor()):
        model = svm_classes.CountingSVC(100).fit(X, y)
    assert model.flops == {"float32": 200 * 120**2, "float64": 200 * len(model.support_) ** 2}
