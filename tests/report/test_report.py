"""The report, in headless Chromium."""

import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_wine
from tables import blobs, frame, mixed, raster

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.report.page import render_page
from dwkmeans.report.traits import cluster_sentences
from dwkmeans.report.words import number

ODD_NAMES = [
    "<script>window.hacked=1</script>",
    "収入の合計（円）と支出の合計（円）の差",
    "a very long name " * 12,
    "$x^$ & </svg>",
    "доход",
]
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def named(values, names=()):
    return pd.DataFrame(values, columns=[*names, *(f"column {at}" for at in range(len(names), values.shape[1]))])


def with_odd_levels():
    old = ["basic", "plus", "premium", "north", "south", "east"]
    return mixed()[0][["plan", "region", "spend"]].replace(dict(zip(old, ["<img src=x>", *ODD_NAMES], strict=True)))


MODELS = {
    "odd names": lambda: WKMeans("auto", random_state=0).fit(
        named(blobs()[0], ODD_NAMES).assign(**{"<img src=x>": "text"})
    ),
    "odd levels": lambda: WKMeans(3, random_state=0).fit(with_odd_levels()),
    "2 clusters, 3 columns": lambda: WKMeans(2, random_state=0).fit(blobs(k=2, real=2, noise=1)[0]),
    "1 cluster, 1 column": lambda: WKMeans(1).fit(np.ones((3, 1))),
    "a raster": lambda: WKMeans(3, random_state=0).fit(raster()),
    "200 clusters": lambda: WKMeans(200, random_state=0).fit(blobs(8000, k=200, real=20)[0]),
    "5,000 columns": lambda: WKMeans(3, random_state=0).fit(blobs(100, k=3, real=400, noise=4600, gap=60)[0]),
}


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as started:
        yield started


CLIPPED_TEXT = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), all = text.closest("svg").getBoundingClientRect();
    return own.left < all.left - 1 || own.right > all.right + 1 || own.top < all.top - 1 || own.bottom > all.bottom + 1;
}).map(text => text.textContent)"""


@pytest.mark.parametrize("case", MODELS)
def test_the_page_is_whole_and_readable(browser, tmp_path, case):
    model, file = MODELS[case](), tmp_path / "report.html"
    model.report(file)
    assert file.stat().st_size < 2_000_000
    for width in (1200, 375):
        page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}, offline=True), [], []
        page.on("request", requests.append)
        page.on("console", errors.append)
        page.goto(file.as_uri())
        page.screenshot(path=tmp_path / f"{width}.png", full_page=True)
        assert [request.url for request in requests] == [file.as_uri()] and not errors
        assert page.locator("figure svg").count() == 4 + bool(model.k_scores_) + (case == "a raster")
        assert page.locator("#clusters .card").count() == model.n_clusters_
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CLIPPED_TEXT) == []
        assert (
            set(model.get_feature_names_out()[:1]) <= set(page.locator("#features .name").all_text_contents())
            or case == "5,000 columns"
        )
        assert case != "odd names" or set(ODD_NAMES) <= set(page.locator("#features .name").all_text_contents())
        assert case != "odd levels" or ODD_NAMES[0] in page.locator("#clusters").text_content()


def test_sentences_are_in_the_units_of_the_data():
    rng = np.random.default_rng(0)
    late = np.arange(2000) < 100
    table = pd.DataFrame({"delay": np.where(late, 124, -2) + rng.integers(-3, 4, 2000), "seats": rng.normal(size=2000)})
    sentences = cluster_sentences(WKMeans(2, random_state=0).fit(table).model_)
    assert sentences[1] == "5% of rows; delay typically 124, against −2 overall"


@pytest.mark.parametrize(
    ("arguments", "text"),
    [((1234.56,), "1,235"), ((-0.012345,), "−0.01235"), ((1.7e9 + 30, 20), "1,700,000,030"), ((100.0,), "100")],
)
def test_numbers(arguments, text):
    assert number(*arguments) == text


def test_the_model_and_the_page_hold_no_rows(tmp_path):
    values = blobs(300)[0] * 1000
    model = WKMeans(4, init=values[:4]).fit(values)
    model.save(tmp_path / "model.json")
    model.report(tmp_path / "report.html")
    text = (tmp_path / "model.json").read_text()
    record = json.loads(text)
    # An exact quartile may be one cell of its column. Nothing else may be any.
    quartiles = np.array(record["profiles"].pop("quartiles"), float)
    assert np.isin(values, quartiles).sum(axis=1).max() <= 3
    numbers = np.array(re.findall(r"-?\d+\.\d{5,}", json.dumps(record) + (tmp_path / "report.html").read_text()), float)
    assert len(numbers) > 100 and not np.isin(values.round(5), numbers.round(5)).any()


def test_a_notebook_shows_the_summary_and_each_chart():
    assert "WKMeans" in WKMeans()._repr_html_()
    model = WKMeans(3, random_state=0).fit(frame()[0].rename(columns={"a": "<b>"}))
    summary = model._repr_mimebundle_()["text/html"]
    assert "3 clusters in 600 rows" in summary and "&lt;b&gt;" in summary
    for chart in (model.plot.features, model.plot.profiles, model.plot.map, model.plot.convergence):
        assert chart()._repr_html_().startswith("<svg")
    with pytest.raises(InputError, match="did not choose k"):
        model.plot.k_scores()


def test_weights_are_not_shown_as_rows():
    model = WKMeans(2).fit(np.repeat([[0.0], [9.0]], 20, axis=0), sample_weight=np.repeat([0.0125, 0.0375], 20))
    assert "<td>0.25</td>" in (shown := model._repr_html_()) and "25% of the weight" in shown


def test_the_opening_names_no_index_and_the_statistics_come_last():
    page = render_page(WKMeans(3, random_state=0).fit(mixed()[0]).model_)
    opening, statistics = page.split("The statistics")
    assert "Rand index" in statistics and not re.search("Rand index|separation", opening)
    assert "plan" in opening.split('id="clusters"')[1].split("</section>")[0]


def test_bars_are_sorted_by_their_length():
    bars = WKMeans(3, random_state=0).fit(load_wine().data).plot.features().axes[0].containers[0]
    assert (np.diff(bars.datavalues) <= 0).all()


def test_the_axes_of_the_map_differ_where_one_category_leads_both():
    table = pd.DataFrame({"plan": np.repeat(list("abcd"), [300, 200, 150, 100])})
    axes = WKMeans(4, random_state=0).fit(table).plot.map().axes[0]
    assert axes.get_xlabel() != axes.get_ylabel() and "plan" in axes.get_ylabel()


def test_a_value_that_most_of_a_cluster_lacks_is_not_called_typical():
    table, labels = frame(3000)
    table.loc[(labels == 0) & (np.arange(3000) % 10 > 0), "a"] = np.nan
    model = WKMeans(3, random_state=0).fit(table)
    sentence = cluster_sentences(model.model_)[np.bincount(model.labels_[labels == 0]).argmax()]
    assert re.search(r"a is missing in (89|9\d)%", sentence) and "a typically" not in sentence


@pytest.mark.parametrize("chunks", [None, 7])
def test_the_image_has_the_labels_of_the_raster_with_north_up(chunks):
    cube = raster()
    model = WKMeans(3, random_state=0).fit(cube.chunk(y=chunks) if chunks else cube)
    np.testing.assert_array_equal(model.model_.image.labels, np.asarray(model.labels_)[::-1])
    assert "400 of the rows (33%) had no usable cell" in render_page(model.model_)
    with pytest.raises(InputError, match="no image"):
        WKMeans(3).fit(frame()[0]).plot.image()


def repeating_call(path):
    return html.unescape(re.search('<pre id="repeat">(.*?)</pre>', Path(path).read_text(), re.DOTALL)[1])


def test_the_command_on_the_page_repeats_the_fit(cli):
    mixed()[0].rename(columns={"noise": "-it's"}).to_csv("my table.csv", sep=";", index=False)
    flags = """--exclude="-it's" --describe-only colour --column-weight spend=2 --no-skip-duplicates --na-values=-9"""
    cli(f"fit 'my table.csv' -k 2,3,4 {flags} -o run")
    cli(repeating_call("run/report.html").removeprefix("dwkmeans "))
    assert Path("repeated-run/model.json").read_text() == Path("run/model.json").read_text()


def test_the_call_on_the_page_repeats_the_fit(tmp_path):
    table = mixed()[0].assign(count=2)
    model = WKMeans((2, 4), beta=2).fit(open_table(table, exclude="vis*", describe_only="plan"), sample_weight="count")
    model.report(tmp_path / "report.html")
    again = eval(
        repeating_call(tmp_path / "report.html"), {"WKMeans": WKMeans, "open_table": open_table, "table": table}
    )
    pd.testing.assert_frame_equal(again.profiles(), model.profiles())
