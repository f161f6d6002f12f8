import io
import os
import shutil
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests run side by side, and BLAS's idle threads would spin on each other's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Tests share compiled code with one another, but leave the user's own cache alone.
os.environ.setdefault("BLICKET_CACHE", str(Path(__file__).parents[1] / ".pytest_cache" / "blicket"))


@pytest.fixture(scope="session")
def authors_data():
    """The folder with the authors' trial data, one subfolder for each paper."""
    folder = os.environ.get("BLICKET_DATA")
    if not folder:
        pytest.skip("set BLICKET_DATA to the folder with the authors' data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def run():
    """Run the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "blicket", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything that a test needs is installed, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("BLICKET_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def assert_readable():
    """Checks that a page fits a phone's width, and that its print on A4 has every row of cells."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the PATH; .ci/browser installs it")
    playwright, pypdf = map(pytest.importorskip, ["playwright.sync_api", "pypdf"])

    def squeezed(text):
        return "".join(unicodedata.normalize("NFKC", text).split())

    def assert_readable(path):
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            page = browser.new_page()
            page.goto(path.as_uri())
            for media, width in ("screen", 360), ("print", 672):  # A4, inside its margins.
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, media
            rows = page.locator("tr").all_text_contents()
            pdf = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4")))
        printed = squeezed("".join(sheet.extract_text() for sheet in pdf.pages))
        assert rows
        assert [row for row in rows if squeezed(row) not in printed] == []

    return assert_readable
