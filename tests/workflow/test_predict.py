"""`ratebench predict`."""

import io
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ratebench
from numpy.testing import assert_allclose
from ratebench import KernelRLS, KernelRLSClassifierCV, KernelSVC
from ratebench.cli.main import main
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse
from ratebench.studies.rls.spec import RlsSpec
from ratebench.studies.rls.study import RlsStudy

X = pd.DataFrame({"size": np.arange(24) / 4, "âge": np.arange(24) % 5})
LABELS = np.where(X["size"] > 3, "=1+1", "süß, or not")
TABLE = X.assign(price=np.sin(X["size"]), kind=LABELS)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The content of a study's model.npz, by its target."""
    folder, contents = tmp_path_factory.mktemp("studies"), {}
    for target in ("price", "kind"):
        TABLE[[*X, target]].to_csv(path := folder / f"{target}.csv", index=False)
        settings = {"data": {"path": path}, "kernel": {"gamma": 0.5}, "alpha": 0.1}
        study = RlsStudy(parse(RlsSpec, settings), 0)
        study.compute(store := DiskStore(folder / target))
        contents[target] = study.tabulate(store)["model.npz"]
    return contents


@pytest.fixture(autouse=True)
def _files(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for target, content in models.items():
        Path(f"{target}.npz").write_bytes(content)
    TABLE.iloc[:, ::-1].to_csv("rows.csv", index=False)


@pytest.fixture
def predict(capsys):
    def run(arguments):
        """The table on standard output, and the text on standard error."""
        main(["predict", *arguments.split()])
        printed = capsys.readouterr()
        return pd.read_csv(io.StringIO(printed.out)) if printed.out else None, printed.err

    return run


def test_a_regression_gets_intervals_in_any_output(predict):
    model = ratebench.load_model("price.npz")
    printed, warnings = predict("price.npz rows.csv --level 0.8")
    assert (list(printed), warnings) == (["predicted", "low", "high"], "")
    assert_allclose(printed.T, [model.predict(X), *model.predict_interval(X, 0.8)], 1e-12)
    for name, read in [("new/out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)]:
        assert predict(f"price.npz rows.csv -o {name}") == (None, "")
        assert_allclose(read(name).high, model.predict_interval(X)[1], 1e-12)


def test_classes_get_probabilities_and_no_label_is_a_formula(predict):
    printed, _ = predict("kind.npz rows.csv")
    assert list(printed) == ["predicted", "probability_=1+1", "probability_süß, or not"]
    assert printed.predicted.iloc[[0, -1]].tolist() == ["süß, or not", "'=1+1"]
    assert_allclose(printed.iloc[:, 1:], ratebench.load_model("kind.npz").predict_proba(X), 1e-12)


def test_options_describe_the_file(predict):
    text = "A title\n" + X.to_csv(sep=";", decimal=",", index=False)
    Path("odd.txt").write_text(text, "cp850")
    options = "--encoding cp850 --separator ; --decimal , --skip-rows 1 --header true"
    assert predict(f"price.npz odd.txt {options}")[0].equals(predict("price.npz rows.csv")[0])


def test_gaps_and_lines_without_a_row_are_named(predict):
    Path("gaps.csv").write_text('size,âge,note\n,,\n1,2,"two\nlines"\n,3,\n,,\n\n2,2,\n\n', "utf-8")
    printed, warnings = predict("price.npz gaps.csv")
    assert len(printed) == 3
    assert warnings.splitlines() == [
        "warning: Lines that are empty or comments get no prediction: 2, 6 to 7.",
        "warning: Missing numbers were filled with the training rows' median: size (1).",
    ]


def test_a_first_row_with_few_values_is_not_taken_for_a_title(predict):
    Path("bare.csv").write_text("?,,\n1,2,b\n3,4,a\n")
    with pytest.raises(SystemExit, match=r"--skip-rows: .*line 1 could be a title or a row"):
        predict("kind.npz bare.csv")
    for skipped in (0, 1):
        assert len(predict(f"kind.npz bare.csv --skip-rows {skipped}")[0]) == 3 - skipped


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("price.npz rows.csv -o ./rows.csv", "is the input"),
        ("price.npz rows.csv -o link", "is the model"),
        ("price.npz rows.csv -o .", "is a folder"),
        ("price.npz rows.csv -o out.xlsx", "end the name in .csv"),
        ("price.npz rows.csv -o rows.csv/out.csv", "cannot write rows.csv/out.csv: "),
        ("price.npz rows.csv -o out.csv --level 95", "--level: must lie between 0 and 1"),
        ("kind.npz rows.csv --level 0.9", "--level: a classifier gives probabilities"),
        ("price.npz rows.csv --skip-rows -1", "--skip-rows: "),
        ("price.npz row.csv -o out.csv", "^error: row.csv: no such file; did you mean"),
        ("rows.csv price.npz", "rows.csv: it is not the intact model"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(predict, arguments, message):
    Path("link").symlink_to("price.npz")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=message):
        predict(arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("closed", ["price.npz", "rows.csv", "out.csv", None])
def test_the_output_is_no_more_open_than_the_inputs_or_the_file_it_replaces(predict, closed):
    Path("out.csv").touch()
    for path in Path().iterdir():
        path.chmod(0o600 if path.name == closed else 0o644)
    umask = os.umask(0o022)
    try:
        predict("price.npz rows.csv -o out.csv")
    finally:
        os.umask(umask)
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == (0o600 if closed else 0o644)


def test_a_pipe_stays_a_pipe(predict):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        predict("price.npz rows.csv -o pipe")
        assert reader.readline() == b"predicted,low,high\r\n"
    assert Path("pipe").is_fifo()


def test_a_saved_estimator_takes_its_features_by_name(predict):
    ratebench.save_estimator(several := KernelRLS().fit(X, TABLE[["price", "size"]]), "two.npz")
    printed, _ = predict("two.npz rows.csv")
    assert list(printed) == [f"{name}_{t}" for t in "01" for name in ("predicted", "low", "high")]
    assert_allclose(printed[["low_0", "low_1"]], several.predict_interval(X)[0], 1e-12)
    ratebench.save_estimator(search := KernelRLSClassifierCV(gamma=1).fit(X, LABELS), "cv.npz")
    assert_allclose(predict("cv.npz rows.csv")[0].iloc[:, 1:], search.predict_proba(X), 1e-12)
    X.assign(size=[1, None] * 12).to_csv("gap.csv", index=False)
    with pytest.raises(SystemExit, match=r"line 3 .*'size': the value is missing"):
        predict("two.npz gap.csv")


def test_a_saved_estimator_without_names_takes_just_its_features(predict):
    ratebench.save_estimator(machine := KernelSVC().fit(X.to_numpy(), X["size"] > 3), "svm.npz")
    X.to_csv("features.csv")
    printed, warnings = predict("svm.npz features.csv")
    assert printed.to_dict("list") == {"predicted": machine.predict(X.to_numpy()).tolist()}
    assert "go by position" in warnings
    assert "a KernelSVC has no probabilities" in warnings
    with pytest.raises(SystemExit, match="4 columns, and the estimator has 2 features"):
        predict("svm.npz rows.csv")


def test_a_model_of_the_first_release_gives_what_it_can(predict, repository):
    Path("old.npz").write_bytes((repository / "tests/studies/model_format_1.npz").read_bytes())
    Path("old.csv").write_text("x,side\n1,left\n")
    printed, warnings = predict("old.npz old.csv")
    assert list(printed) == ["predicted"]
    assert "fit it again" in warnings
