"""The page in Chromium and in Firefox, copied away from the files beside it.

A browser is skipped unless it and its driver are on PATH. With RATEBENCH_TEST_BROWSERS=1 a missing
one is a failure.
"""

import os
import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
import yaml
from ratebench.report.page import files_directory
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

pytestmark = pytest.mark.xdist_group("page")

DESKTOP, PHONE = 1280, 390

# The page's policy blocks every request, and each attempt then raises this event.
WATCH = """() => {
    window.complaints = [];
    addEventListener("securitypolicyviolation", event => complaints.push(event.blockedURI));
    addEventListener("error", event => complaints.push(event.message ?? event.target.src), true);
}"""

# Text that leaves its panel, by more than the pixel that rounding allows.
CLIPPED = """each => {
    const inner = each.getBoundingClientRect(), outer = each.closest("svg").getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}"""
OVERFLOWS = "each => each.scrollWidth > each.clientWidth + 1"
OFF_SCREEN = """each => {
    const box = each.getBoundingClientRect();
    return !box.width || box.left < 0 || box.right > document.documentElement.clientWidth + 1;
}"""


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("RATEBENCH_TEST_BROWSERS") else pytest.skip
    return stop(f"{names[0]} is not on PATH")


class Tab:
    """What the tests ask of either browser. Elements are named by CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver, self._downloads = driver, downloads

    def run(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, function):
        return self.run(f"[...document.querySelectorAll(arguments[0])].map({function})", selector)

    def texts(self, selector, where="each => true"):
        found = self.each(selector, f"each => ({where})(each) ? each.textContent : null")
        assert found, f"nothing matches {selector}"
        return [" ".join(text.split()) for text in found if text is not None]

    def find(self, selector, text=""):
        """The first with this text, scrolled to the middle of the screen."""
        all_ = "[...document.querySelectorAll(arguments[0])]"
        holding = f"{all_}.find(each => each.textContent.includes(arguments[1]))"
        element = self.until(lambda: self.run(holding, selector, text))
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def until(self, condition):
        return WebDriverWait(self.driver, 20, 0.05).until(lambda _: condition())

    def in_view(self, selector):
        """Whether its top is on the screen, and not under the bar of contents."""
        return self.run(
            """(each => {
                const {left, top} = each.getClientRects()[0] ?? {left: -9, top: -9};
                return each.contains(document.elementFromPoint(left + 3, top + 3));
            })(document.querySelector(arguments[0]))""",
            selector,
        )

    def resize(self, width):
        """A window cannot be as narrow as a phone, but its viewport can."""
        if self.run("innerWidth") != width:
            size, window = {"width": width, "height": 800}, self.driver.current_window_handle
            self.driver.browsing_context.set_viewport(context=window, viewport=size)
            self.until(lambda: self.run("innerWidth") == width)

    def download(self, ending):
        link = self.find(f'a[download$="{ending}"]')
        path = self._downloads / link.get_attribute("download")
        if not path.exists():
            link.click()
        self.until(lambda: path.exists() and path.stat().st_size)
        return path


class Chromium(Tab):
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "chromium-browser", "google-chrome")
        options.enable_bidi = True
        options.add_argument("--headless")
        options.add_argument("--disable-background-networking")
        options.add_argument("--disable-component-update")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # It will not start as root otherwise.
        saving = {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", saving)
        service = webdriver.ChromeService(program("chromedriver"))
        super().__init__(webdriver.Chrome(options, service), downloads)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})


class Firefox(Tab):
    def __init__(self, downloads):
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox", "firefox-esr")
        options.enable_bidi = True
        options.add_argument("--headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.set_preference("pdfjs.disabled", True)
        # `prefer` changes a setting of the running browser, which takes this flag.
        flags = ["--allow-system-access"]
        service = webdriver.FirefoxService(program("geckodriver"), service_args=flags)
        super().__init__(webdriver.Firefox(options, service), downloads)

    def prefer(self, scheme):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.run(
                "Services.prefs.setIntPref(...arguments)",
                "layout.css.prefers-color-scheme.content-override",
                ["dark", "light"].index(scheme),
            )


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def tab(request, tmp_path_factory):
    """The page, with every fold open."""
    tab = request.param(tmp_path_factory.mktemp("downloads"))
    with tab.driver as driver:
        alone = tmp_path_factory.mktemp("sent") / "report.html"
        shutil.copy(request.getfixturevalue("page"), alone)
        driver.script.add_preload_script(WATCH)
        driver.get(alone.as_uri())
        tab.resize(DESKTOP)
        tab.each("main details, #terms", "each => each.open = true")
        yield tab
        driver.close()  # Or Selenium may wait ten seconds for its socket to Firefox to close.


def test_it_makes_no_request_and_raises_no_error(tab):
    tab.find(".u-over")
    assert tab.run("complaints") == []
    loaded = tab.run("performance.getEntriesByType('resource').map(each => each.name)")
    assert [address for address in loaded if not address.startswith("data:")] == []


def test_links_lead_to_their_sections(tab):
    assert tab.texts("a[href^='#']", "each => !document.querySelector(each.hash)") == []
    assert tab.each("a:not([href^='#'], [download][href^='data:'])", "each => each.href") == []
    folded = tab.each(".study > .fold > figure", "each => each.id")[0]
    tab.each(f"#{folded}", "each => each.parentElement.open = false")
    tab.run("location.hash = arguments[0]", folded)
    tab.until(lambda: tab.in_view(f"#{folded}"))
    assert tab.in_view("nav")


def test_downloads_hold_the_figures_and_data(tab, page, awkward_labels):
    for name in ("sine-fit.pdf", "timings-sizes.tex"):
        assert tab.download(name).read_bytes() == (files_directory(page) / name).read_bytes()
    assert "kernel" in yaml.safe_load(tab.download("config.yaml").read_bytes())["kernel_diffusion"]
    curves = pd.read_csv(tab.download("-curves.figure.csv"))
    assert set(curves.strategy) == {
        "'=1+1" if label == "=1+1" else label for label in awkward_labels
    }


def test_labels_stay_text(tab, awkward_labels):
    assert tab.each("main script:not([type='application/json']), h2 b", "each => 1") == []
    assert "../<b>paper</b>" in tab.texts("h2")
    assert set(awkward_labels[:3]) <= set(tab.texts(".legend li bdi"))
    assert {*awkward_labels[1:3], "=<b>$a$"} <= set(tab.texts(".panels text"))


def test_equations_are_laid_out_as_mathematics(tab):
    top, bottom, *_ = tab.each("mfrac > *", "each => each.getBoundingClientRect().toJSON()")
    assert top["bottom"] <= bottom["top"]
    assert not any("\\" in text for text in tab.texts("math"))


def legend(tab):
    return dict(zip(tab.texts(".u-label"), tab.texts(".u-value"), strict=True))


def view(tab):
    return tab.run(
        "['x', 'y'].map(key => (({min, max}) => [min, max])(arguments[0].plot.scales[key]))",
        tab.find(".canvas"),
    )


def test_the_plot_opens_past_the_overshoot_and_keeps_its_zoom(tab):
    tab.resize(DESKTOP)
    area = tab.find(".canvas")
    area.send_keys("0")
    _, (bottom, top) = opening = view(tab)
    assert top < 1e10 * bottom and "target" in legend(tab)
    pointer = webdriver.ActionChains(tab.driver, duration=0)
    over = tab.find(".u-over")
    pointer.move_to_element(over).click_and_hold().move_by_offset(30, 20).move_by_offset(30, 20)
    pointer.release().perform()
    zoomed = tab.until(lambda: view(tab) != opening and view(tab))
    tab.find(".explorer label", "=1+1").click()
    assert "=1+1" not in legend(tab) and view(tab) == zoomed
    for ticks in tab.run("arguments[1].map(ends => logTicks(0, 0, ...ends))", 0, opening + zoomed):
        assert len(ticks) >= 3 and ticks == [float(f"{tick:.2g}") for tick in ticks]
    tab.find(".explorer label", "=1+1").click()
    area.send_keys("0")
    assert view(tab) == opening


def test_the_plot_reads_by_keyboard_and_gives_only_values_that_exist(tab, studies_of_every_kind):
    curves = studies_of_every_kind[0].tables["curves"]
    own = curves[curves.strategy == "=1+1"]
    area = tab.find(".canvas")
    area.send_keys(Keys.END)
    assert legend(tab)["iteration"] == "1,000"
    assert float(legend(tab)["=1+1"]) == pytest.approx(own.risk.iloc[-1], 1e-3)

    Select(tab.find("select[name=against]")).select_by_value("bits sent")
    area.send_keys(Keys.END)
    assert legend(tab)["_x 日本"] == "–"  # With its local steps, it ends on a quarter of the bits.
    area.send_keys(Keys.LEFT * 6)
    for _ in range(6):
        if (read := legend(tab))["=1+1"].startswith("≈"):
            break
        area.send_keys(Keys.LEFT)
    bits = float(read["bits sent"].replace(",", ""))
    expected = np.exp(np.interp(np.log(bits), np.log(own.bits), np.log(own.risk)))
    assert float(read["=1+1"].removeprefix("≈")) == pytest.approx(expected, 6e-3)
    assert bits not in set(own.bits)

    Select(tab.find("select[name=show]")).select_by_value("mean square deviation (dB)")
    Select(tab.find("select[name=against]")).select_by_value("iteration")
    area.send_keys(Keys.END)
    assert float(legend(tab)["=1+1"]) == pytest.approx(10 * np.log10(own.msd.iloc[-1]), 1e-3)
    Select(tab.find("select[name=show]")).select_by_index(0)


def test_back_returns_to_the_case_that_was_left(tab):
    tab.run("location.hash = 'claims'")
    link = tab.find("#claim-rls_fit .cases a", "too smooth")
    case = "#" + link.find_element(By.XPATH, "ancestor::tr").get_attribute("id")
    link.click()
    tab.until(lambda: not tab.in_view(case))
    tab.driver.back()
    tab.until(lambda: tab.in_view(case))


def test_the_contents_close_on_escape_and_on_a_click_outside(tab):
    for close in (lambda: summary.send_keys(Keys.ESCAPE), lambda: tab.find("#terms dd").click()):
        (summary := tab.find("#contents summary")).click()
        assert tab.run("contents.open")
        close()
        assert not tab.run("contents.open")


def test_labels_sort_by_their_numbers_and_a_filter_matches_whole_ones(tab):
    labels = ["n = 64", "n = 1,024", "ring-2", "ring-10", "μ = 5×10⁻⁴", "μ = 0.02", "μ = 0.1"]
    assert tab.run("arguments[0].sort(compareLabels)", labels[::-1]) == labels
    texts = ["ring 8", "8, flat", "ring 128", "0.8", "8.5", "8,000", "8×10⁻⁴", "2×10⁻⁸"]
    assert (
        tab.run("arguments[0].filter(text => matcher('8').test(plain(text)))", texts) == texts[:2]
    )


def test_tables_sort_by_value(tab):
    table = tab.find(".fold table", "Peak MB")
    table.find_element(By.XPATH, ".//button[.='Seconds']").click()
    shown = tab.texts("table:has([aria-sort]) td:nth-child(3)")
    seconds = [float(unicodedata.normalize("NFKC", text).replace("×10−", "e-")) for text in shown]
    assert seconds == sorted(seconds) and len(seconds) > 2


def test_long_tables_can_be_filtered(tab):
    field, rows = tab.find(".filter"), "details:has(.filter:focus) tbody tr"
    field.send_keys("SCIKIT")
    shown = tab.texts(rows, "each => each.checkVisibility()")
    assert shown == [text for text in tab.texts(rows) if "scikit" in text]
    assert 0 < len(shown) < len(tab.texts(rows))
    field.send_keys(Keys.BACKSPACE * len("scikit"))


def test_it_follows_the_systems_dark_mode(tab):
    def lightness(scheme):
        tab.prefer(scheme)
        tab.until(lambda: tab.run(f"matchMedia('(prefers-color-scheme: {scheme})').matches"))
        colour = tab.run("getComputedStyle(document.documentElement).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert lightness("dark") < 50 < 200 < lightness("light")


@pytest.mark.parametrize("width", [DESKTOP, 768, 360])
def test_nothing_is_clipped_or_wider_than_the_screen(tab, width):
    tab.resize(width)
    assert len(tab.texts(".panels text")) > 100
    assert tab.texts(".panels text", CLIPPED) == []
    tab.until(lambda: tab.run("document.documentElement.scrollWidth") <= width)


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_an_opened_claim_shows_its_numbers_and_no_equation_is_cut(tab, width):
    tab.resize(width)
    assert tab.texts(".cases, math", OVERFLOWS) == []
    assert tab.texts("#claims [data-name], #claims .verdict", OFF_SCREEN) == []


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_first_screen_leads_to_what_was_refuted_diverged_or_failed(tab, width):
    tab.resize(width)
    refuted, troubles = tab.texts("header .alert")
    assert refuted.startswith("Refuted in 1 of 2 cases: Kernel RLS recovers")
    assert troubles.startswith("Runs with no result: 1 diverged in ../<b>paper</b>")
    assert "2 failed in timings" in troubles
    targets = tab.each("header .alert a", "each => each.hash")
    for target, word in zip(targets, ("refuted", "diverged", "failed"), strict=True):
        tab.run("scrollTo(0, 0)")
        link = f"header .alert a[href='{target}']"
        assert tab.in_view(link)
        tab.driver.find_element(By.CSS_SELECTOR, link).click()
        tab.until(lambda target=target: tab.in_view(target))
        assert word in tab.texts(target)[0]
    assert tab.texts(".alert, .problems", OFF_SCREEN) == []
    assert tab.texts(".alert, .problems", OVERFLOWS) == []


def test_a_wide_table_keeps_all_its_labels_in_view(tab):
    tab.resize(PHONE)
    box = tab.find(".fold .scroll", "Limit in theory")
    assert tab.run("(arguments[0].scrollLeft = 1000, arguments[0].scrollLeft)", box) > 0
    first = box.find_element(By.TAG_NAME, "td")
    assert first.location["x"] == pytest.approx(box.location["x"], abs=1)
    others = tab.run("getComputedStyle(arguments[0], '::after').content", first)
    assert first.text == "cholesky" and others in ('"time"', "attr(data-later)")
    assert first.get_attribute("data-later") == "time"
