"""The site as a visitor meets it."""

import html
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write
from lab import LAB, OWN, read_rows, snapshot
from pytest import approx

import faceland_bench as fb
from faceland_bench import tasks
from faceland_bench.display.escaping import web_address
from faceland_bench.reports import published

pytestmark = pytest.mark.filterwarnings("ignore:Likely mistake")
AXE = ROOT / "build/axe/node_modules/axe-core/axe.min.js"
LONG = "A_very_long_name_without_any_space_" * 3
SCRIPT = "<script>alert(1)</script>"
PAGES = [
    "index.html",
    "demo-landmarks.html",
    "demo-landmarks.html#all-tracks",
    "demo-recognition.html",
    "chips.html",
    "truth.html",
    "entries/demo-landmarks-ours.html",
    "entries/demo-recognition-hog.html",
    "../report.html",
]
LAYOUT_FAULTS = """(mayScroll) => {
    const faults = [];
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls");
    for (const box of document.querySelectorAll(".scroll")) {
        if (!box.offsetParent || box.scrollWidth <= box.clientWidth) continue;
        if (!mayScroll) faults.push(`clipped: ${box.ariaLabel}`);
        box.scrollLeft = box.scrollWidth;
        const [outer, name, last] = [box, ...["tbody th", "tbody tr > :last-child"].map(
            (selector) => box.querySelector(selector))].map((e) => e.getBoundingClientRect());
        if (name.left < outer.left || name.right > last.right - 60)
            faults.push(`name or figure out of view: ${box.ariaLabel}`);
    }
    for (const e of document.querySelectorAll("th, td, h1, figcaption, li, dd, pre"))
        if (e.scrollWidth > e.clientWidth + 1) faults.push(`cut off: ${e.textContent}`);
    return faults;
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, predictions, fbench):
    folder = tmp_path_factory.mktemp("site")

    def entry(name, noise, seed=None, training_data="protocol", **declared):
        given = predictions(noise, seed or 0, training_data=training_data, **declared)
        return fb.score(given, "demo-landmarks", name=name, seed=seed)

    results = [entry("Ours", 0.8, seed, url="https://example.org/?a=1&b") for seed in range(3)]
    results += [entry(SCRIPT, 2, url="javascript:alert(1)"), entry(LONG, 5)]
    results += [entry("Outsider", 0.5, training_data=["300W", LONG])]
    results += [fb.run(name, "demo-recognition", folder / "runs") for name in ("hog", "pixels")]
    random = np.random.default_rng(0)
    faces = random.uniform(0, 100, (4, 68, 2))
    noisy = (list("abcd"), faces + random.normal(size=faces.shape))
    results.append(fb.score(noisy, truth=(list("abcd"), faces), name="68 points"))
    fb.leaderboard([*results, ROOT / "results/chips"], folder / "site")
    path = write(folder / "preds.json", predictions(name=LONG))
    fbench("score", path, "-p", "demo-landmarks", "--report", folder / "report.html", "--images")
    return folder / "site"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, site):
    """Opens a page. Any error, dialog or request that leaves the disk fails the test."""
    page, problems = browser.new_page(), []

    def check(request):
        if not request.url.startswith(("file:", "data:")):
            problems.append(request.url)

    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda item: problems.append(item))
    page.on("request", check)

    def go(name, width=1280, theme="light"):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        page.goto(f"{site.as_uri()}/{name}")
        page.evaluate("document.querySelectorAll('details').forEach((e) => e.open = true)")
        return page

    yield go
    page.close()
    assert problems == []


def brightness(page, selector, colour):
    text = page.locator(selector).first.evaluate(f"(e) => getComputedStyle(e).{colour}")
    return np.mean(list(map(int, re.findall(r"\d+", text))))


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_nothing_is_clipped(visit, width, theme):
    for name in PAGES:
        page = visit(name, width, theme)
        assert page.evaluate(LAYOUT_FAULTS, width < 1280) == [], name
    assert (brightness(page, "body", "backgroundColor") < 50) == (theme == "dark")


@pytest.mark.skipif(not AXE.is_file(), reason="needs axe-core, which .ci/run fetches")
@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_axe_finds_nothing_serious(visit, width, theme):
    for name in ("index.html", "demo-landmarks.html", "entries/demo-landmarks-ours.html"):
        page = visit(name, width, theme)
        page.add_script_tag(path=AXE)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [v for v in found if v["impact"] in ("serious", "critical")]
        assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == [], name


def test_sorting_is_numeric_and_works_by_keyboard(visit):
    page = visit("demo-landmarks.html")
    table = page.locator("#protocol-data-only table")
    names, errors = table.locator("tbody th a"), table.locator("tbody td:nth-child(4)")
    assert names.all_inner_texts() == ["Ours", SCRIPT, LONG]
    texts = errors.all_inner_texts()
    assert texts != sorted(texts), "these figures should sort otherwise as text"
    table.locator("button", has_text="NME").focus()
    for key, direction, step in (("Enter", "ascending", 1), ("Space", "descending", -1)):
        page.keyboard.press(key)
        assert names.all_inner_texts() == ["Ours", SCRIPT, LONG][::step]
        assert table.locator("[aria-sort]").get_attribute("aria-sort") == direction


def test_tracks_are_tabs_and_all_together_have_no_rank(visit):
    page = visit("demo-landmarks.html")
    page.get_by_role("tab", name="Protocol data only").press("ArrowRight")
    shown = page.locator(".track:visible")
    assert shown.locator("tbody th a").all_inner_texts() == ["Outsider"]
    page.keyboard.press("ArrowRight")
    assert shown.locator("tbody th a").all_inner_texts() == ["Outsider", "Ours", SCRIPT, LONG]
    assert "Rank" not in shown.locator("thead").inner_text() and page.url.endswith("#all-tracks")


def test_the_chosen_theme_lasts_and_curves_follow_it(visit):
    page = visit("demo-landmarks.html")
    assert brightness(page, "g.colour-3 polyline", "stroke") == 0
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    assert brightness(page, "g.colour-3 polyline", "stroke") == 255


def test_every_link_leads_somewhere_and_no_path_is_published(site):
    for page in site.rglob("*.html"):
        for link in re.findall(r'(?:href|src)="(?!data:|https://)([^"]*)"', page.read_text()):
            name, _, anchor = link.partition("#")
            target = (page.parent / name) if name else page
            assert target.is_file() and (not anchor or f'id="{anchor}"' in target.read_text())
    for content in snapshot(site).values():
        assert str(site.parent).encode() not in content and str(ROOT).encode() not in content


def test_the_pages_explain_themselves(site):
    front, board = (html.unescape((site / name).read_text()) for name in PAGES[:2])
    assert (
        front.index("Ours")
        < front.index("Outside data", front.index("Ours"))
        < front.index("Outsider")
    )
    task = tasks.get("landmarks")
    for text in (task.summary, "NME (%) ↓", task.metrics["nme"].meaning, "3 seeds"):
        assert text in board
    chips = (site / "chips.html").read_text()
    assert "fbench data import chips FOLDER" in chips and "github.com/dev-chip" in chips
    entry = (site / "entries/demo-landmarks-ours.html").read_text()
    assert 'href="https://example.org/?a=1&amp;b"' in entry and "By range" in entry
    assert entry.count('href="../results/ours-') == 3 and "--seed 2 --name Ours" in entry


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " JavaScript://a/%0aalert(1)", "data:text/html,a", "//a.org", ""]
)
def test_only_a_web_address_becomes_a_link(url):
    assert web_address(url) is None and web_address("http://a.org") == "http://a.org"


def test_downloads_hold_plain_values(site):
    table = published.in_plain_values(published.as_published("wu2018:2"))
    paths = [*site.glob("tables/*.csv"), write("reported.csv", table.render("csv"))]
    values = [value for path in paths for row in read_rows(path) for value in row.values()]
    assert [value for value in values if re.search(r"[≈±*\[]|\(floor\)", value)] == []
    assert list(read_rows("reported.csv")[-1].values())[1:3] == ["98.62", "0.2"]


def test_the_command_on_an_entrys_page_reproduces_it(lab, fbench, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    entrant = f"{write('lab/reproduced.py', OWN).absolute()}:Own"
    options = ("--set", "shift=0.5", "--seed", 3, "--seed", 1, "--fold", 2, "--name", "It's mine")
    fbench("run", entrant, "-p", LAB, *options, "-o", "first")
    fb.leaderboard("first", "site", protocols=LAB)
    assert not any(str(Path.cwd()).encode() in content for content in snapshot("site").values())
    page = Path("site/entries/lab-it-s-mine.html").read_text()
    command = shlex.split(html.unescape(re.search(r"<pre><code>(.*?)</code>", page)[1]))
    monkeypatch.chdir("lab")
    fbench(*command[1:])
    [first], [again] = (fb.table(folder).rows for folder in ("../first", "runs"))
    assert again[0].text == "It's mine" and again[2].spread == approx(first[2].spread)
    assert again[2].value == approx(first[2].value)
