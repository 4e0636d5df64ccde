"""Makes ring.png from the report on ring.stmt. Needs the `dev` extra, and Chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder, "ring.html")
    command = [sys.executable, "-m", "trim_noops", HERE / "ring.stmt", "--report", report]
    subprocess.run(command, check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 460, "height": 900})
    page.goto(report.as_uri())
    page.locator("#picture").screenshot(path=HERE / "ring.png")
