"""The report, and the summary that a notebook shows."""

from dataclasses import asdict
from typing import Any

import jinja2
from markupsafe import Markup

from dwkmeans.model.diagnostics import StartKind
from dwkmeans.model.fitted import Model
from dwkmeans.report import notes, reasons, words
from dwkmeans.report.canvas import WIDTH
from dwkmeans.report.charts import Charts, color
from dwkmeans.report.tables import feature_table

MOST_ROWS = 200
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dwkmeans.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(amount=words.amount, color=color, listed=words.listed, most_rows=MOST_ROWS)


def render_page(model: Model) -> str:
    charts = Charts(model)
    names = ["features", "profiles", "map", "convergence", *["k_scores"] * bool(model.k_scores)]
    figures = {name: getattr(charts, name)() for name in names}
    # Matplotlib escapes the text in its SVG.
    drawn = {
        name: {"svg": Markup(chart.to_svg()), "stretch": chart.get_figwidth() / WIDTH}
        for name, chart in figures.items()
    }
    return _TEMPLATES.get_template("page.html").render(_facts(model), charts=drawn, settings=asdict(model.settings))


def render_summary(model: Model) -> str:
    return _TEMPLATES.get_template("summary.html").render(_facts(model))


def _facts(model: Model) -> dict[str, Any]:
    return {
        "model": model,
        "evidence": notes.WordedEvidence.of(model),
        "has_given_centers": model.evidence.start is StartKind.GIVEN,
        "cautions": notes.cautions(model),
        "headline": words.headline(model),
        "clusters": list(enumerate(zip(model.sizes, words.cluster_sentences(model), strict=True))),
        "features": feature_table(model).to_dict("records"),
        "column_notes": [
            ("Left out", words.by_reason(reasons.left_out(model.schema))),
            ("Transformed", words.by_reason(notes.treatments(model))),
        ],
    }
