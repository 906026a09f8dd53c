"""Each report in headless Chromium, with markup in its ids and file names."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from socialrec_spark.data.ingest import Sources
from socialrec_spark.evaluation.analyze import analyze
from socialrec_spark.evaluation.compare import compare
from socialrec_spark.evaluation.report import Cell, Page, plot
from socialrec_spark.evaluation.reproduce import reproduce
from socialrec_spark.evaluation.trials import Candidate
from socialrec_spark.evaluation.tune import tune
from tests.made_up_sets import tiny, write_set

pytestmark = pytest.mark.browser

MARKUP = """"'><img class=planted src=/fetched><script>document.title='ran'</script>$\\x{$ {{7*7}}"""
FILES = Sources(f"{MARKUP}.csv", f"{MARKUP}.txt")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# A report allows no script, so a page around it does the looking.
INSPECTOR = """<!doctype html><meta charset=utf-8><link rel=icon href="data:,"><pre id=seen></pre><script>
function look(frame) {
  const page = frame.contentDocument;
  seen.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    imageWidths: [...page.images].map(image => image.naturalWidth),
    foreign: page.querySelectorAll("script, .planted").length,
    addresses: [...page.querySelectorAll("[src], [href]")]
      .map(each => (each.getAttribute("src") ?? each.getAttribute("href")).slice(0, 20)),
    fetched: frame.contentWindow.performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}</script><iframe src=/report width=420 onload="look(this)"></iframe>"""


@pytest.fixture
def opened(tmp_path):
    """Checks what every report must do, and returns its visible text."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on PATH"
    pages, asked = {"/": INSPECTOR}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    def open_report(report):
        pages["/report"] = report
        flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = [chromium, *flags, f"http://127.0.0.1:{server.server_port}/"]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        seen = json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))
        assert seen["imageWidths"] and min(seen["imageWidths"]) > 500
        assert asked == ["/", "/report"] and not seen["fetched"]
        assert all(address.startswith(("data:", "#")) for address in seen["addresses"])
        assert not seen["foreign"] and seen["title"] != "ran"
        assert seen["overflow"] == 0  # on a phone, a wide table scrolls by itself
        return seen["text"]

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield open_report
        server.shutdown()


@pytest.fixture(scope="module")
def frames(spark):
    data = tiny()
    ratings, follows = data.blocks.blocks[0].ratings, data.follows
    rated = zip(ratings.row_of_entries(), ratings.indices, ratings.values.tolist(), strict=True)
    edges = zip(follows.row_of_entries(), follows.indices, strict=True)
    return (
        spark.createDataFrame(
            [(f"{MARKUP}{u}", f"{MARKUP}{i}", r) for u, i, r in rated], ["user", "item", "rating"]
        ),
        spark.createDataFrame([(f"{MARKUP}{a}", f"{MARKUP}{b}") for a, b in edges], ["src", "dst"]),
    )


def report_in(folder):
    return (folder / "report.html").read_text("utf-8")


def test_markup_stays_text_in_every_part(opened):
    page = Page(MARKUP, MARKUP)
    for add in (page.heading, page.text, page.note, page.finding):
        add(MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table([MARKUP], [[Cell(MARKUP, note=MARKUP)]], MARKUP)
    with plot() as (figure, axes):
        axes[0].bar([MARKUP], [1], label=MARKUP)
        axes[0].legend(title=MARKUP)
    page.figure(figure, MARKUP)
    assert opened(page.html()).count(MARKUP) == 14
    assert not re.search(r"(?<!\\)[<$]", page.markdown())


def test_analyze(opened, frames, tmp_path):
    analyze(*frames, str(tmp_path / "out"), sources=FILES)
    text = opened(report_in(tmp_path / "out"))
    assert f"{MARKUP}.csv and {MARKUP}.txt" in text and text.count(MARKUP) == 5


def test_compare(opened, frames, tmp_path):
    compare(
        *frames,
        [Candidate(f"{MARKUP} model", "spmf")],
        str(tmp_path / "out"),
        split="ratio",
        repeats=1,
        sources=FILES,
    )
    text = opened(report_in(tmp_path / "out"))
    assert FILES.ratings in text and f"{MARKUP} model" in text


def test_tune(opened, frames, tmp_path):
    tune(*frames, "bias", str(tmp_path / "out"), trials=3, folds=2, sources=FILES)
    assert FILES.ratings in opened(report_in(tmp_path / "out"))


@pytest.mark.parametrize(
    ("paper", "dataset", "wanted"), [("spmf", "ciao", "0.7061"), ("merp", "yelp", "0.7847")]
)
def test_reproduce(opened, spark, tmp_path, paper, dataset, wanted):
    write_set(tmp_path / dataset)
    result = reproduce(paper, str(tmp_path / "out"), spark=spark, dataDir=tmp_path, quick=True)
    text = opened(report_in(tmp_path / "out"))
    assert wanted in text and "failed" not in text
    assert all(claim.text in text for claim in result.claims)
