"""The report, in headless Chromium."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from tables import blobs, frame, mixed

from dwkmeans import InputError, WKMeans
from dwkmeans.report.words import cluster_sentences, number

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
        assert page.locator("figure svg").count() == 4 + bool(model.k_scores_)
        assert page.locator("#clusters tr").count() == model.n_clusters_ + 1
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
    assert json.loads(text)["format_version"] == 2
    numbers = np.array(re.findall(r"-?\d+\.\d{5,}", text + (tmp_path / "report.html").read_text()), float)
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
    assert "<td>0.25</td>" in (html := model._repr_html_()) and "25% of the weight" in html
