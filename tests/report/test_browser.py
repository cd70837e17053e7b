"""The page in a real browser, copied away from the files beside it."""

import shutil

import pandas as pd
import pytest
import yaml
from playwright.sync_api import sync_playwright
from ratebench.report.page import files_directory

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on PATH")

# Text that leaves its panel, by more than the pixel that rounding allows.
CLIPPED = """() => [...document.querySelectorAll(".panels text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def visit(page, tmp_path_factory):
    """The open tab with every fold open, the addresses that it asked for, and what it logged."""
    alone = tmp_path_factory.mktemp("sent") / "report.html"
    shutil.copy(page, alone)
    requests, logged = [], []
    with sync_playwright() as playwright:
        options = {"executable_path": CHROMIUM, "args": ["--disable-background-networking"]}
        with playwright.chromium.launch(**options) as browser:
            tab = browser.new_page()
            tab.on("request", lambda request: requests.append(request.url))
            tab.on("console", lambda message: logged.append(message.text))
            tab.on("pageerror", lambda error: logged.append(error.message))
            tab.goto(alone.as_uri())
            tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            yield tab, requests, logged


@pytest.fixture
def tab(visit):
    return visit[0]


def download(tab, name):
    with tab.expect_download() as started:
        tab.locator(f'a[download$="{name}"]').first.click()
    return started.value.path()


def test_it_makes_no_request_and_logs_nothing(visit):
    tab, requests, logged = visit
    assert [url for url in requests if not url.startswith("data:")] == [tab.url.split("#")[0]]
    assert logged == []


@pytest.mark.parametrize("width", [1280, 768, 360])
def test_nothing_is_clipped_or_wider_than_the_screen(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    assert tab.locator(".panels text").count() > 100
    assert tab.evaluate(CLIPPED) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_links_lead_to_their_sections(tab):
    links = tab.locator('a[href^="#"]').all()
    for target, link in {link.get_attribute("href"): link for link in links}.items():
        link.click()
        assert f"#{tab.evaluate('document.querySelector(`:target`).id')}" == target
    assert tab.locator("a:not([href^='#'], [download][href^='data:'])").count() == 0


def test_downloads_hold_the_figures_and_data(tab, page, awkward_labels):
    for name in ("sine-fit.pdf", "timings-sizes.tex"):
        assert download(tab, name).read_bytes() == (files_directory(page) / name).read_bytes()
    assert "kernel" in yaml.safe_load(download(tab, "config.yaml").read_bytes())["kernel_diffusion"]
    curves = pd.read_csv(download(tab, "-curves.csv"))
    assert set(curves.strategy) == {
        "'=1+1" if label == "=1+1" else label for label in awkward_labels
    }


def test_labels_stay_text(tab, awkward_labels):
    assert tab.locator("script, h2 b").count() == 0
    assert "../<b>paper</b>" in tab.locator("h2").all_text_contents()
    assert set(awkward_labels[:3]) <= set(tab.locator(".legend li bdi").all_text_contents())
    drawn = set(tab.locator(".panels text").all_text_contents())
    assert {*awkward_labels[1:3], "=<b>$a$"} <= drawn


def test_equations_are_laid_out_as_mathematics(tab):
    top, bottom = (part.bounding_box() for part in tab.locator("mfrac").first.locator("> *").all())
    assert top["y"] + top["height"] <= bottom["y"]
    assert not any("\\" in text for text in tab.locator("math").all_text_contents())
