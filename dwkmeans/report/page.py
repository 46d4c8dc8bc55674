"""The report, and the summary that a notebook shows."""

from dataclasses import asdict
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from dwkmeans.model.diagnostics import StartKind
from dwkmeans.model.fitted import Model
from dwkmeans.model.profiles import ClusterRule
from dwkmeans.model.settings import Settings
from dwkmeans.report import changes, notes, reasons, words
from dwkmeans.report.canvas import WIDTH
from dwkmeans.report.charts import Charts, color
from dwkmeans.report.rules import cluster_names, rule_text
from dwkmeans.report.tables import feature_table
from dwkmeans.report.traits import cluster_markers, cluster_sentences, cluster_traits

MOST_ROWS = 200
#: Further clusters are folded away, so that the rest of the page can still be found.
MOST_OPEN_CARDS = 12
MOST_LEADING_COLUMNS = 4

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dwkmeans.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    amount=words.amount,
    color=color,
    listed=words.listed,
    percent=words.percent,
    most_rows=MOST_ROWS,
    most_open_cards=MOST_OPEN_CARDS,
)


class Card(NamedTuple):
    number: int
    name: str
    size: float
    share: float
    traits: list[str]
    rule: ClusterRule
    rule_text: str
    change: str
    defining: str
    markers: list[str]


def render_page(model: Model, command: str = "") -> str:
    """`command` repeats the fit, if a command made it."""
    charts = Charts(model)
    names = [
        "features",
        "profiles",
        "map",
        *["convergence"] * (not model.clusters.shapes),
        *["k_scores"] * bool(model.k_scores),
        *["image"] * bool(model.image),
    ]
    figures = {name: getattr(charts, name)() for name in names}
    # Matplotlib escapes the text in its SVG.
    drawn = {
        name: {"svg": Markup(chart.to_svg()), "stretch": chart.get_figwidth() / WIDTH}
        for name, chart in figures.items()
    }
    return _TEMPLATES.get_template("page.html").render(
        _facts(model),
        charts=drawn,
        cards=_cards(model),
        leading=_leading_columns(model),
        refit=model.changes and changes.headline(model.changes),
        scaling_notes=notes.scaling_notes(model),
        cautions=notes.cautions(model),
        column_notes=[
            ("Left out", words.by_reason(reasons.left_out(model.schema))),
            ("Transformed", words.by_reason(notes.treatments(model))),
        ],
        repeat=command or _python_call(model),
        needs_init=not command and model.evidence.start in (StartKind.GIVEN, StartKind.EARLIER),
    )


def render_summary(model: Model) -> str:
    clusters = list(enumerate(zip(model.sizes, cluster_sentences(model), strict=True)))
    return _TEMPLATES.get_template("summary.html").render(_facts(model), clusters=clusters)


def _facts(model: Model) -> dict[str, Any]:
    return {
        "model": model,
        "evidence": notes.WordedEvidence.of(model),
        "headline": words.headline(model),
        "shape_advice": notes.shape_advice(model),
        "unlabelled": words.unlabelled(model),
        "features": feature_table(model).head(MOST_ROWS + 1).to_dict("records"),
        "selected": [model.names[at] for at in model.ranking[: model.features.selected.sum()]],
    }


def _cards(model: Model) -> list[Card]:
    """The largest cluster first."""
    k = len(model.sizes)
    rules = model.rules or [ClusterRule()] * k
    moves = changes.cluster_changes(model, model.changes) if model.changes else [""] * k
    texts = [rule_text(model, rule) for rule in rules]
    cards = map(
        Card,
        range(k),
        cluster_names(model),
        model.sizes,
        model.shares,
        cluster_traits(model),
        rules,
        texts,
        moves,
        _defining_columns(model),
        cluster_markers(model) if len(model.names) > MOST_ROWS else [[]] * k,
        strict=False,
    )
    return sorted(cards, key=lambda card: -card.size)


def _defining_columns(model: Model) -> list[str]:
    """Those with the most weight in each cluster. In round clusters they would all be the same."""
    if not model.clusters.shapes:
        return [""] * len(model.sizes)

    def described(weights: np.ndarray) -> str:
        best = np.argsort(-weights, kind="stable")[: min(MOST_LEADING_COLUMNS, np.count_nonzero(weights))]
        return words.in_prose([f"{model.names[at]} ({words.percent(weights[at])})" for at in best])

    return [
        "" if private else described(own)
        for own, private in zip(model.cluster_weights, words.too_small_to_describe(model), strict=True)
    ]


def _leading_columns(model: Model) -> str:
    best = model.ranking[: min(model.features.selected.sum(), MOST_LEADING_COLUMNS)]
    return words.in_prose([model.names[at] for at in best[np.argsort(-model.features.explained[best], kind="stable")]])


def _python_call(model: Model) -> str:
    def spelt(options: dict[str, Any]) -> list[str]:
        return [f"{name}={value!r}" for name, value in options.items()]

    defaults, options = asdict(Settings()), dict(model.table_options)
    settings = {
        name: value for name, value in asdict(model.settings).items() if value != defaults[name] or name == "n_clusters"
    }
    weights = [
        f"sample_weight={repr(options.pop('sample_weight')) if 'sample_weight' in options else 'weights'}"
    ] * model.weighted
    table = f"open_table({', '.join(['table', *spelt(options)])})" if options else "table"
    return f"WKMeans({', '.join(spelt(settings))}).fit({', '.join([table, *weights])})"
