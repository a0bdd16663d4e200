"""Take the README's picture of the leaderboard, from the results in the repository."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import faceland_bench as fb
from faceland_bench.datasets.importers import puj

ROOT = Path(__file__).parent.parent

with tempfile.TemporaryDirectory() as site, sync_playwright() as playwright:
    front = fb.leaderboard(ROOT / "results/puj-landmarks", site, rescore=True, data=puj.LABELS)
    board = front.with_name("puj-landmarks.html")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.goto(board.as_uri())
    chart = page.locator(".chart").bounding_box()
    shown = {"x": 0, "y": 0, "width": 1200, "height": chart["y"] + chart["height"] + 24}
    page.screenshot(path=ROOT / "docs/board.png", clip=shown, full_page=True)
