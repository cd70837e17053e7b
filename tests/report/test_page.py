"""The page as a file, and the files beside it."""

import io
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib import get_data_path
from matplotlib.font_manager import findSystemFonts, fontManager
from PIL import Image
from ratebench.report.latex import escape
from ratebench.report.markup import prose
from ratebench.report.page import files_directory
from ratebench.report.words import named

ONE_FIT = {"data": {"dataset": "diabetes", "rows": 60}, "kernel": {"gamma": 0.1}, "alpha": 1}

pytestmark = pytest.mark.xdist_group("page")


def test_ids_are_unique_and_every_reference_resolves(page):
    html = page.read_text()
    ids = Counter(re.findall(r' id="([^"]+)"', html))
    assert max(ids.values()) == 1
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', html)) <= set(ids)


def test_every_figure_and_table_is_a_file_inside_the_folder(page):
    html, folder = page.read_text(), files_directory(page)
    offered = re.findall(r'download="([^"]+\.(?:pdf|tex))"', html)
    assert sorted(offered) == sorted(path.name for path in folder.glob("[!.]*"))
    assert {path.name for path in page.parent.iterdir()} == {page.name, folder.name}
    figures = [path.read_bytes() for path in folder.glob("*.pdf")]
    assert len(figures) == html.count("<figure")
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("5% & $a_b$ #1", r"5\% \& \$a\_b\$ \#1"),
        (r"\input{x}", r"{\textbackslash}input\{x\}"),
        ("[1]--*", "{[}1]{-}-{*}"),
        ("−2.31×10⁻⁴", r"$-$2.31$\times$10$^{-4}$"),
        ("pᵀLᵢp", r"p$^{\top}$L$_{i}$p"),
        ("two\n\nlines", "two  lines"),
    ],
)
def test_text_stays_text_in_latex(text, latex):
    assert escape(text) == latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_tables_and_figures_compile_from_their_folder(page, tmp_path):
    inputs = []
    for path in shutil.copytree(files_directory(page), tmp_path / "files").glob("*.tex"):
        # pdflatex needs a package for each script beyond Latin and Greek.
        path.write_text(path.read_text().replace("日本", ""))
        inputs.append(rf"\input{{files/{path.name}}}\clearpage")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([start, *inputs, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-draftmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout[-1000:]
    assert not re.search(rb"Overfull|Float too large|multiply", result.stdout)


def test_the_scaling_section_gives_each_answer_once(page):
    section = BeautifulSoup(page.read_text(), "html.parser").find("h2", string="timings").parent
    for phrase in ("times as fast as scikit-learn", "No speedup was measured"):
        assert section.get_text().count(phrase) == 1


def test_terms_are_explained_on_hover_and_a_label_is_left_alone():
    html = BeautifulSoup(
        prose(f"The risk of {named('ATC')} is <a risk", explains=True), "html.parser"
    )
    assert [(each.text, "expected loss" in each["title"]) for each in html("abbr")] == [
        ("risk", True)
    ]
    assert html.text == "The risk of ATC is <a risk"


def test_each_claim_links_to_its_own_figure_and_each_case_to_its_study(page):
    html = BeautifulSoup(page.read_text(), "html.parser")
    for claim in html.select("[id^=claim-]"):
        is_tested = "outside regime" not in claim.summary.text
        own = [f"#figure-claim_{claim['id'].removeprefix('claim-')}"] * is_tested
        assert [link["href"] for link in claim.summary("a")] == own
        assert [f"#{figure['id']}" for figure in claim("figure")] == own
    for link in html.select(".cases a"):
        assert html.select_one(link["href"]).h2.text == link.text


def test_no_two_downloads_share_a_name(page):
    names = Counter(re.findall(r'download="([^"]+)"', page.read_text()))
    assert max(names.values()) == 1 and {"iris-models.csv", "iris-models.figure.csv"} <= set(names)


def test_a_figures_caption_stands_on_its_own(page):
    (caption,) = (each.read_text() for each in files_directory(page).glob("*-curves.figure.tex"))
    for part in ("Excess risk", "16 seeds", r"bands are 95\% intervals", "Logistic", "8 nodes"):
        assert part in caption


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="pdftoppm is not on PATH")
def test_pdfs_are_cropped_tight_and_lose_nothing(page):
    for path in files_directory(page).glob("*.pdf"):
        picture = subprocess.check_output(["pdftoppm", "-r", "72", "-gray", path])
        ink = np.asarray(Image.open(io.BytesIO(picture))) < 200
        rows, columns = (np.flatnonzero(ink.any(axis=axis)) for axis in (1, 0))
        margins = rows[0], columns[0], ink.shape[0] - 1 - rows[-1], ink.shape[1] - 1 - columns[-1]
        assert min(margins) > 0 and max(margins) <= 14, (path.name, margins)


def test_every_part_of_a_split_table_names_its_rows(page):
    parts = (files_directory(page) / "timings-workers.tex").read_text().split(r"\toprule")[1:]
    assert len(parts) > 1 and all("Cores" in part for part in parts)


def test_a_report_of_one_study_says_its_answer_once_and_folds_the_rest(japanese_report):
    html = BeautifulSoup(japanese_report()[0], "html.parser")
    assert not html.select("nav, #studies") and html.select("details#claims:not([open])")
    assert len(html.select(".study > figure")) == 1
    assert html.text.count(html.select_one(".headline").text.split(". ")[0]) == 1


@pytest.fixture
def japanese_report(diffusion, write_page, tmp_path):
    """Makes a page with a Japanese label. Gives its text, and its PDF of learning curves."""

    def make():
        strategies = {"日本語": {"kind": "atc"}}
        study = diffusion(iterations=10, seeds=2, strategies=strategies)
        path = write_page([study], tmp_path / "index.html")
        return path.read_text(), files_directory(path) / "study-curves.pdf"

    return make


def test_cjk_labels_appear_in_pdfs(japanese_report, monkeypatch):
    # Matplotlib's list of fonts may be older than the font.
    fonts = [path for path in findSystemFonts() if "wqy-microhei" in path]
    if not (fonts and shutil.which("pdftotext")):
        pytest.skip("it needs the font WenQuanYi Micro Hei, and pdftotext")
    monkeypatch.setattr(fontManager, "ttflist", list(fontManager.ttflist))
    fontManager.addfont(fonts[0])
    html, pdf = japanese_report()
    assert "日本語" in subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8")
    listed = subprocess.check_output(["pdffonts", pdf], text=True)
    assert re.search(r"WenQuanYiMicroHei +CID TrueType +\S+ +yes", listed)
    assert "lacks some letters" not in html


def test_without_a_cjk_font_a_note_names_one(japanese_report, monkeypatch):
    bundled = [font for font in fontManager.ttflist if font.fname.startswith(get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    html, pdf = japanese_report()
    figure = BeautifulSoup(html, "html.parser").find(id="figure-1-curves")
    assert "install the font WenQuanYi Micro Hei" in figure.get_text()
    assert b"WenQuanYi" not in pdf.read_bytes()


def test_a_study_with_no_claims_renders_the_same_twice(run_study, write_page, tmp_path):
    study = run_study("rls", ONE_FIT)
    first, second = (write_page([study], tmp_path / name / "r.html").read_text() for name in "ab")
    findings = first.split('id="reproduce"')[0]
    assert second.startswith(findings)
    assert 'id="claims"' not in findings and "on 12 held-out rows" in findings


def test_a_new_report_removes_its_old_files_and_no_others(run_study, write_page, tmp_path):
    path = write_page([run_study("rls", ONE_FIT, "old")], tmp_path / "index.html")
    (files_directory(path) / "mine.pdf").write_text("edited by hand")
    write_page([run_study("rls", ONE_FIT, "new")], path)
    names = {each.name for each in files_directory(path).glob("[!.]*")}
    assert names == {
        "mine.pdf",
        "new-predictions.pdf",
        "new-predictions.figure.tex",
        "new-scores.tex",
    }


def test_config_keys_are_set_as_code_and_backticks_in_a_label_stay(diffusion, write_page, tmp_path):
    label = "with `mu` low"
    strategies = {label: {"kind": "atc", "step": {"mu": [1e-4, 1e-3]}}}
    study = diffusion(iterations=3, seeds=1, strategies=strategies)
    html = BeautifulSoup(write_page([study], tmp_path / "index.html").read_text(), "html.parser")
    (note,) = (item for item in html.select("li") if "a list that goes further" in item.get_text())
    assert f"('{label}') the best mu is" in note.get_text()
    assert [code.get_text() for code in note.select("code")] == ["mu", "mu"]
    assert label in [each.get_text() for each in html.select("bdi.label")]


def test_a_network_of_10000_nodes_keeps_the_page_small(diffusion, write_page, tmp_path):
    study = diffusion(
        iterations=3,
        seeds=1,
        strategies={"atc": {"kind": "atc"}},
        topologies={"large": {"kind": "ring", "nodes": 10_000}},
        noise={"uneven": {"noisy": {"fraction": 0.25, "variance": 100}}},
    )
    html = write_page([study], tmp_path / "index.html").read_text()
    assert "The network has 10,000 nodes" in html and len(html) < 600_000
