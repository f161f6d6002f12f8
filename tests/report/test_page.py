import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfReader
from scipy import stats

from blicket import InputError, plots
from blicket.report.files import FOR_WORD
from blicket.report.page import Code, Notice, Plot, Section, Table, page
from blicket.report.style import shortened, svg
from blicket.report.tables import latex_text

LABELS = ["<b>x</b>", "$5 or $^", "_hidden", "りんご", "a & b", "{{ 1 }}"]


def texts(figure):
    return [text for text in ElementTree.fromstring(svg(figure)).itertext() if text.strip()]


def lines(labels):
    rows = [(label, x, 0.5, 0.4, 0.6) for label in labels for x in (0, 1)]
    return pd.DataFrame(rows, columns=["item", "x", "probability", "ci_low", "ci_high"])


@pytest.mark.parametrize("place", ["colour", "panel"])
def test_labels_stay_text_in_figures(place):
    assert set(LABELS) <= set(texts(plots.curves(lines(LABELS), "x", **{place: "item"})))


@given(st.text(), st.integers(8, 40), st.integers(1, 2))
def test_any_label_fits_its_space(text, width, count):
    rows = shortened(text, width, count).split("\n")
    assert len(rows) <= count
    assert all(len(row) <= width + 1 and row.isprintable() for row in rows)


def test_labels_stay_text_in_the_page_which_needs_no_other_file():
    label = LABELS[0]
    plot = Plot("../A/b", plots.curves(lines(LABELS), "x", panel="item"), label)
    blocks = [label, Code(label), Notice(label), Table(pd.DataFrame({label: [label]}), label)]
    files = page(label, label, [Section(label, [*blocks, plot, plot])], [label])
    attached = ["tables/table-1.tex", "figures/a-b.svg", "figures/a-b-2.svg", FOR_WORD]
    assert list(files) == ["report.html", *attached]
    assert label not in files[FOR_WORD]
    parser, found = HTMLParser(), []
    parser.handle_data = found.append
    parser.feed(files["report.html"])
    assert sum(label in text for text in found) == 13
    sources = re.findall(r'(?:src|href)="([^#].*?)"', files["report.html"])
    decoded = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    assert decoded == [files["figures/a-b.svg"]] * 2


def test_drawing_leaves_matplotlib_as_it_was(tmp_path):
    with mpl.rc_context({"font.size": 30}):
        plots.curves(lines(LABELS[:3]), "x", colour="item").savefig(tmp_path / "figure.svg")
        assert (mpl.rcParams["font.size"], mpl.rcParams["text.parse_math"]) == (30, True)


def test_the_mean_is_of_participants_with_its_t_interval():
    trials = pd.DataFrame({"id": [1, 1, 1, 1, 2, 3, 3], "correct": [1, 1, 1, 1, 0, 0, 1]})
    dots, whisker, mean, chance = plots.participant_means(trials, "correct", "id").axes[0].lines
    np.testing.assert_allclose(dots.get_ydata(), [1, 0, 0.5], atol=0.02)
    interval = stats.ttest_1samp([1, 0, 0.5], 0.5).confidence_interval()
    np.testing.assert_allclose(whisker.get_ydata()[:2], interval)
    assert (mean.get_ydata()[0], chance.get_ydata()[0]) == (0.5, 0.5)


def test_items_meet_their_ratings_by_name():
    effects = pd.DataFrame({"level": ["a", "b", "c"], "mean": [1.0, 2, 4]})
    ratings = {"C": 9, "a": 3, "b": 8, "unused": 1}
    r = np.corrcoef([1, 2, 4], [3, 8, 9])[0, 1]
    assert {f"r = {r:.2f}", "a", "b", "c"} <= set(
        texts(plots.item_effects(effects, ratings, low=None))
    )
    with pytest.raises(InputError, match="no rating for b, c"):
        plots.item_effects(effects, {"a": 3}, low=None)


def test_panels_that_are_left_out_are_counted():
    figure = plots.curves(lines(range(100)), "x", panel="item")
    assert "The first 24 of 100 panels" in texts(figure)


def test_figures_come_as_pdf_and_png_with_no_date_in_them():
    plot = Plot("a", plots.curves(lines("ab"), "x", panel="item"))
    files, again = (page("", "", [Section("", [plot])], formats=["PDF", "png"]) for _ in range(2))
    assert files == again
    assert {"A", "B", "a"} <= set(
        PdfReader(io.BytesIO(files["figures/a.pdf"])).pages[0].extract_text()
    )
    assert Image.open(io.BytesIO(files["figures/a.png"])).width == 7 * 300
    with pytest.raises(InputError, match="Choose from: svg, pdf, png"):
        page("", "", [], formats=["jpeg"])


def test_tables_are_numbered_and_saved_for_latex_and_word():
    frame = pd.DataFrame({"model": ["a_b & 5%"], "BF": [1.1e29], "mean": [-0.5]})
    tables = [Table(frame, "Hidden", folded=True), Table(frame, "Shown", name="main")]
    files = page("", "", [Section("", tables)])
    assert r"a\_b \& 5\% & 1.1 $\times$ 10$^{29}$ & $-$0.50 \\" in files["tables/main.tex"]
    assert r"\begin{tabular}{lrr}" in files["tables/main.tex"]
    for name in "report.html", FOR_WORD:
        assert "<b>Table 2.</b> Shown" in files[name]
        assert ">1.1 × 10²⁹</td>" in files[name]


@given(st.text(r"\{}$&#^_~%[ input"))
def test_no_label_becomes_a_latex_command(label):
    escapes = r"\\[{}$&#_%]|\\text(backslash|asciitilde|asciicircum)\{\}|\{\[\}"
    assert set(re.sub(escapes, "", latex_text(label))) <= set(" input")
