"""The HTML dashboard in a real browser, opened from disk."""

import json
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from made_up_records import HOSTILE, hostile, record, report, sweep, varied

webdriver = pytest.importorskip("selenium.webdriver")
ui = pytest.importorskip("selenium.webdriver.support.ui")
Keys = webdriver.Keys

pytestmark = pytest.mark.slow

LOGP = "#workload-logp"


@pytest.fixture(scope="module")
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server"]:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def run(self, script, *arguments):
        return self.browser.execute_script("return " + script, *arguments)

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, name, value):
        ui.Select(self.find(f"select[name={name}]")).select_by_value(value)

    def column(self, section, title):
        place = [each.get_property("textContent") for each in self.all(f"{section} th")].index(
            title
        )
        return self.run(
            "[...document.querySelectorAll(arguments[0])].map((cell) => cell.textContent)",
            f"{section} td:nth-child({place + 1})",
        )

    def lines(self, section, chart=0):
        return self.run(
            "Object.fromEntries(Chart.getChart(arguments[0]).data.datasets"
            ".map((line) => [line.label, line.data.map((point) => point.y)]))",
            self.all(f"{section} canvas")[chart],
        )

    def query(self):
        return parse_qs(urlsplit(self.browser.current_url).query)


@pytest.fixture
def visit(chromium, program, tmp_path):
    """Opens a dashboard, and afterwards checks that it logged nothing and fetched nothing."""

    def open_page(records, query="", *, script=True, width=1400, scheme="light"):
        assert report(program, tmp_path, records, "--output", "page.html").returncode == 0
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not script})
        chromium.get(url + query)
        return Page(chromium)

    url = (tmp_path / "page.html").as_uri()
    chromium.get("about:blank")
    chromium.get_log("performance")
    yield open_page
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert {each["request"]["url"].split("?")[0] for each in sent} - {"data:,"} == {url}


def test_opens_on_the_answer(visit):
    page = visit(varied())
    assert [each.text for each in page.all(".card b")[:2]] == ["10.0x", "50%"]
    assert page.find(".card").rect["y"] < 300
    assert not page.find("#models").is_displayed()


def test_charts_have_the_floor_and_explain_their_gaps(visit):
    page = visit(varied())
    latency = {"fused": [2, 8, 128], "native": [20, 80, 1280], "floor": [1, 4, 64]}
    assert page.lines("#charts") == latency
    assert page.lines("#charts", 1)["floor"] == [1_024_000] * 3
    assert page.lines("#charts", 2)["inputs alone"] == [2] * 3
    assert page.find(".gaps").text == "oom native at 131,072 tokens: Needs 90 GiB."
    assert page.lines("#history") == {"fused": [16, 8]}
    assert page.lines("#history", 1) == {"fused": [100, 50]}


def test_models_are_side_by_side_each_with_its_own_settings(visit):
    capped = [
        record(provider, 8, ms, model="gemma-2-9b", params={"softcap": 30})
        for provider, ms in [("fused", 20), ("native", 100)]
    ]
    page = visit([*sweep(), record("fused", 8, 9, params={"distribution": "flat"}), *capped])
    assert page.lines("#models") == {"fused": [8, 20], "native": [80, 100]}
    assert page.lines("#models", 1) == {"fused": [10, 5]}
    ticks = "Chart.getChart(arguments[0]).scales.x.ticks.map((tick) => tick.label)"
    names = [["llama-3-8b"], ["gemma-2-9b", "softcap=30"]]
    assert page.run(ticks, page.find("#models canvas")) == names
    page.choose("model", "gemma-2-9b")
    assert page.lines("#models", 1) == {"fused": [5]}


def test_a_point_has_a_tooltip(visit):
    page = visit(varied())
    canvas = page.find("#charts canvas")
    webdriver.ActionChains(page.browser).move_to_element(canvas).perform()
    title = "Chart.getChart(arguments[0]).tooltip.title"
    assert ui.WebDriverWait(page.browser, 10).until(lambda _: page.run(title, canvas)) == [
        "4,096 tokens"
    ]


def test_filters_live_in_the_address(visit):
    page = visit(varied())
    page.choose("provider", "fused")
    page.choose("environment", "bigger")
    assert page.query() == {"provider": ["fused"], "environment": ["bigger"]}
    page.browser.refresh()
    assert page.column(LOGP, "Latency (ms)") == ["6.00"]
    assert page.lines("#charts")["fused"] == [6]
    page.find("#filters button").click()
    assert page.query() == {}
    assert len(page.column(LOGP, "Status")) == 11


@pytest.mark.parametrize(
    ("query", "rows"),
    [("status=oom", 1), ("status=pending", 3), ("model=llama-3-8b", 8), ("dtype=float16", 0)],
)
def test_each_filter_narrows_the_tables(visit, query, rows):
    assert len(visit(varied(), "?" + query).column(LOGP, "Status")) == rows


def test_sorts_by_value_with_missing_figures_last(visit):
    page = visit(varied(), "?provider=native")
    header = next(each for each in page.all(f"{LOGP} th") if each.text == "Latency (ms)")
    header.find_element("tag name", "button").send_keys(Keys.ENTER)
    assert page.column(LOGP, "Latency (ms)") == ["20.0", "80.0", "1,280", "oom"]
    page.press(Keys.ENTER)
    assert header.get_attribute("aria-sort") == "descending"
    page.browser.refresh()
    assert page.column(LOGP, "Latency (ms)") == ["1,280", "80.0", "20.0", "oom"]


def test_tab_reaches_the_filters(visit):
    page = visit(varied())
    for _ in range(30):
        page.press(Keys.TAB)
        if page.run("document.activeElement.name") == "provider":
            break
    page.press("n")
    assert page.query() == {"provider": ["native"]}


def test_hostile_text_stays_text_and_is_copied_exactly(visit):
    page = visit(hostile())
    assert page.all("main script, main img") == []
    copy = page.find(f"{LOGP} ~ [id^=workload-_] td.command button")
    copy.send_keys(Keys.ENTER)
    ui.WebDriverWait(page.browser, 10).until(lambda _: copy.text == "Copied")
    box = page.run("document.body.appendChild(document.createElement('textarea'))")
    box.send_keys(Keys.CONTROL, "v")
    assert box.get_property("value") == HOSTILE


def test_a_long_reason_is_shown_whole_under_its_row(visit):
    page = visit([{**sweep()[0], "status": "blocked", "limitation": "Install it. " * 60}])
    badge, reason = page.find(f"{LOGP} .badge"), page.find(f"{LOGP} small")
    assert reason.rect["height"] > 2 * badge.rect["height"]
    ui.WebDriverWait(page.browser, 10).until(
        lambda _: reason.rect["y"] >= badge.rect["y"] + badge.rect["height"]
    )


def test_tables_read_the_same_without_javascript(visit):
    records = varied() + hostile()
    cells = "[...document.querySelectorAll('td')].map((td) => [td.className, td.textContent])"
    scripted = visit(records).run(cells)
    page = visit(records, "?plain", script=False)
    assert page.run(cells) == [[style, text.removeprefix("Copy")] for style, text in scripted]
    assert page.find(f"{LOGP} table").is_displayed()
    assert not page.find("#filters").is_displayed()


def test_a_long_table_is_paged_or_says_that_it_is_cut(visit):
    records = sweep(range(1, 1001))
    page = visit(records)
    page.all(f"{LOGP} .pager button")[1].click()
    assert page.find(f"{LOGP} .pager span").text == "Rows 26 to 50 of 2,004"
    assert len(page.all("tr")) < 60
    page = visit(records, "?plain", script=False)
    assert "first 500 of 2,004 rows" in page.find(f"{LOGP} .no-script").text


def test_an_edited_tree_has_figures_and_no_headline(visit):
    page = visit(sweep(environment={"dirty": True}))
    assert page.all(".card") == []
    assert "uncommitted changes" in page.find(".caveat").text
    assert page.lines("#charts")["fused (unverified)"] == [2, 8, 128]


def test_follows_the_system_theme_until_told_otherwise(visit):
    page = visit(varied(), scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.run(red) < 50
    page.find("#theme").click()
    assert page.run(red) > 200


@pytest.mark.parametrize("script", [True, False])
def test_fits_a_phone(visit, script):
    page = visit(varied() + hostile(), width=360, script=script)
    assert page.run("document.documentElement.scrollWidth") <= 360
