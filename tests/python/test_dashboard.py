"""`rollmark report` as a user runs it, and its page in a real browser. The records are made up."""

import json
import shutil
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from markdown_it import MarkdownIt
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

HOSTILE = "=a|b </script><script>alert(1)</script> <img src=x> `*x*` \\| {{title}} \"'&amp;\nend"
SECTIONS = [
    "Reporting Rules",
    "Status Definitions",
    "Environment Matrix",
    "Selected LogP Results",
    "Sampling Results",
    "Reproduction",
]
LOGP = "#workload-logp"


def record(provider, batch, latency, *, environment=(), **changes):
    return {
        "schema": 1,
        "workload": "logp",
        "provider": provider,
        "backend": "cuda" if provider == "fused" else "pytorch-eager",
        "status": "pass",
        "model": "llama-3-8b",
        "shape": {"batch": batch, "seq_len": 512, "vocab": 128256},
        "dtype": "bfloat16",
        "latency_ms": latency,
        "samples_ms": [latency],
        "timer": "events",
        "tokens_per_sec": batch * 512e3 / latency,
        "floor_ms": batch / 2,
        "peak_vram_gb": 3,
        "extra_vram_gb": 1,
        "max_error": 1e-6,
        "verified_rows": 64,
        "command": f"rollmark run --workloads logp-{provider} --batch-sizes {batch}",
        "environment": {
            "id": "hopper",
            "device": "NVIDIA H100 80GB HBM3",
            "driver": "580.1",
            "runtime": "CUDA 13.0",
            "pytorch": "2.11.0",
            "commit": "bbbbbbb",
            "dirty": False,
            "date": "2026-02-01T00:00:00Z",
            **dict(environment),
        },
        **changes,
    }


def sweep(batches=(2, 8, 128), **changes):
    speeds = {"fused": 1, "native": 10}
    return [record(name, b, b * ms, **changes) for b in batches for name, ms in speeds.items()]


def varied():
    older = {"commit": "aaaaaaa", "date": "2026-01-01T00:00:00Z"}
    return [
        *sweep(),
        record("native", 256, 1, status="oom", limitation="Needs 90 GiB."),
        record("fused", 8, 16, environment=older),
        record("fused", 8, 6, environment={"id": "bigger", "device": "NVIDIA H200"}),
    ]


def hostile():
    environment = dict.fromkeys(["id", "device", "driver", "runtime", "pytorch"], HOSTILE)
    texts = dict.fromkeys(["workload", "model", "dtype", "limitation", "command"], HOSTILE)
    return [record(HOSTILE, 8, 8, environment=environment, params={HOSTILE: HOSTILE}, **texts)]


@pytest.fixture
def report(program, tmp_path):
    def run(records, *flags):
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
        command = [program, "report", "in.jsonl", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_one_call_writes_every_format_with_the_sections_in_order(report, tmp_path):
    flags = [f"--output=out/all.{suffix}" for suffix in ["md", "HTML", "csv", "json", "jsonl"]]
    assert report(varied(), *flags).returncode == 0
    assert len((tmp_path / "out/all.jsonl").read_text().splitlines()) == len(varied())
    for name, heading in [("all.md", "## {}\n"), ("all.HTML", ">{}</h2>")]:
        text = (tmp_path / "out" / name).read_text()
        places = [text.index(heading.format(title)) for title in SECTIONS]
        assert places == sorted(places)


def test_summary_is_printed(report):
    assert "| 10.0x |" in report(sweep(), "--summary").stdout


@pytest.mark.parametrize(
    ("records", "flags", "complaint"),
    [
        (sweep(), [], "needs --output"),
        (sweep(), ["--output", "a.md", "--output", "b.pdf"], "b.pdf must end in"),
        (sweep(), ["--output", "./in.jsonl"], "is also an input"),
        (sweep(), ["--summary-in", "in.jsonl"], "no place for the summary"),
        ([], ["--output", "a.md"], "no records"),
    ],
)
def test_a_bad_request_writes_nothing(report, tmp_path, records, flags, complaint):
    done = report(records, *flags)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_text_stays_text_in_markdown(report, tmp_path):
    report(hostile(), "--output", "out.md")
    tokens = MarkdownIt().enable("table").parse((tmp_path / "out.md").read_text())
    lines = [token.children for token in tokens if token.children]
    markup = {part.content for line in lines for part in line if part.type.startswith("html")}
    assert markup == {"<code>", "</code>"}
    texts = ["".join(part.content for part in line) for line in lines]
    flat = HOSTILE.replace("\n", " ")
    assert {flat, f"{flat} Results", f"pass ({flat})", f"<code>{flat}</code>"} <= set(texts)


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
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def run(self, script, *arguments):
        return self.browser.execute_script("return " + script, *arguments)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, name, value):
        Select(self.find(f"select[name={name}]")).select_by_value(value)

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
def visit(chromium, report, tmp_path):
    """Opens a dashboard, and afterwards checks that it logged nothing and fetched nothing."""

    def open_page(records, query="", *, script=True, width=1400, scheme="light"):
        assert report(records, "--output", "page.html").returncode == 0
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


@pytest.mark.slow
class TestPage:
    def test_opens_on_the_answer(self, visit):
        page = visit(varied())
        assert [each.text for each in page.all(".card b")[:2]] == ["10.0x", "50%"]
        assert page.find(".card").rect["y"] < 300

    def test_charts_have_the_floor_and_explain_their_gaps(self, visit):
        page = visit(varied())
        latency = {"fused": [2, 8, 128], "native": [20, 80, 1280], "floor": [1, 4, 64]}
        assert page.lines("#charts") == latency
        assert page.lines("#charts", 1)["floor"] == [1_024_000] * 3
        assert page.lines("#charts", 2)["inputs alone"] == [2] * 3
        assert page.find(".gaps").text == "oom native at 131,072 tokens: Needs 90 GiB."
        assert page.lines("#history") == {"fused": [16, 8]}
        assert page.lines("#history", 1) == {"fused": [100, 50]}

    def test_filters_live_in_the_address(self, visit):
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
    def test_each_filter_narrows_the_tables(self, visit, query, rows):
        assert len(visit(varied(), "?" + query).column(LOGP, "Status")) == rows

    def test_sorts_by_value_with_missing_figures_last(self, visit):
        page = visit(varied(), "?provider=native")
        header = next(each for each in page.all(f"{LOGP} th") if each.text == "Latency (ms)")
        header.find_element(By.TAG_NAME, "button").send_keys(Keys.ENTER)
        assert page.column(LOGP, "Latency (ms)") == ["20.0", "80.0", "1,280", "oom"]
        page.press(Keys.ENTER)
        assert header.get_attribute("aria-sort") == "descending"
        page.browser.refresh()
        assert page.column(LOGP, "Latency (ms)") == ["1,280", "80.0", "20.0", "oom"]

    def test_tab_reaches_the_filters(self, visit):
        page = visit(varied())
        for _ in range(30):
            page.press(Keys.TAB)
            if page.run("document.activeElement.name") == "provider":
                break
        page.press("n")
        assert page.query() == {"provider": ["native"]}

    def test_hostile_text_stays_text_and_is_copied_exactly(self, visit):
        page = visit(hostile())
        assert page.all("main script, main img") == []
        copy = page.find(f"{LOGP} ~ [id^=workload-_] td.command button")
        copy.send_keys(Keys.ENTER)
        WebDriverWait(page.browser, 10).until(lambda _: copy.text == "Copied")
        box = page.run("document.body.appendChild(document.createElement('textarea'))")
        box.send_keys(Keys.CONTROL, "v")
        assert box.get_property("value") == HOSTILE

    def test_tables_read_the_same_without_javascript(self, visit):
        records = varied() + hostile()
        cells = "[...document.querySelectorAll('td')].map((td) => [td.className, td.textContent])"
        scripted = visit(records).run(cells)
        page = visit(records, "?plain", script=False)
        assert page.run(cells) == [[style, text.removeprefix("Copy")] for style, text in scripted]
        assert page.find(f"{LOGP} table").is_displayed()
        assert not page.find("#filters").is_displayed()

    def test_a_long_table_is_paged_or_says_that_it_is_cut(self, visit):
        records = sweep(range(1, 1001))
        page = visit(records)
        page.all(f"{LOGP} .pager button")[1].click()
        assert page.find(f"{LOGP} .pager span").text == "Rows 26 to 50 of 2,004"
        assert len(page.all("tr")) < 60
        page = visit(records, "?plain", script=False)
        assert "first 500 of 2,004 rows" in page.find(f"{LOGP} .no-script").text

    def test_an_edited_tree_has_figures_and_no_headline(self, visit):
        page = visit(sweep(environment={"dirty": True}))
        assert page.all(".card") == []
        assert "uncommitted changes" in page.find(".caveat").text
        assert page.lines("#charts")["fused (unverified)"] == [2, 8, 128]

    def test_follows_the_system_theme_until_told_otherwise(self, visit):
        page = visit(varied(), scheme="dark")
        red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
        assert page.run(red) < 50
        page.find("#theme").click()
        assert page.run(red) > 200

    @pytest.mark.parametrize("script", [True, False])
    def test_fits_a_phone(self, visit, script):
        page = visit(varied() + hostile(), width=360, script=script)
        assert page.run("document.documentElement.scrollWidth") <= 360
