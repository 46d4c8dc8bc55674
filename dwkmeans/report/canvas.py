"""Matplotlib figures that make sound inline SVG, whatever the names in them."""

import io
import re
import unicodedata
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, FAINT = "#1d2530", "#aab2bd"
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555"]
#: In inches. Narrow, so that the text stays readable on a phone.
WIDTH, LETTER = 4.6, 0.075
LONGEST_LABEL = 24
STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so every script shows
    "svg.hashsalt": "dwkmeans",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.autolayout": False,
    "savefig.bbox": None,
}


class Chart(Figure):
    """A figure that shows itself in a notebook with no backend set up."""

    def to_svg(self) -> str:
        text = io.StringIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that its font lacks
            self.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]

    def _repr_html_(self) -> str:
        return self.to_svg()


def new_chart(
    height: float,
    *,
    left: float = 0.7,
    bottom: float = 0.5,
    top: float = 0.1,
    right: float = 0.15,
    width: float = WIDTH,
) -> tuple[Chart, Axes]:
    """Margins are in inches, and `height` is that of the plot inside them. Automatic layout would double the time."""
    chart = Chart(figsize=(width, total := height + bottom + top))
    return chart, chart.add_axes((left / width, bottom / total, 1 - (left + right) / width, height / total))


def shortened(name: str) -> str:
    """Without its middle if it is long, since names often differ only at the end."""
    name = re.sub(r"[\x00-\x1f\x7f]", " ", name)
    if _letters(name) <= LONGEST_LABEL:
        return name
    keep = next(
        count for count in range(LONGEST_LABEL // 2, 0, -1) if _letters(name[:count] + name[-count:]) < LONGEST_LABEL
    )
    return f"{name[:keep]}…{name[-keep:]}"


def label_room(labels: list[str]) -> float:
    return 0.15 + LETTER * max(map(_letters, labels))


def _letters(text: str) -> float:
    return sum(
        1.8 if unicodedata.east_asian_width(letter) in "WF" else 1.2 if letter.isupper() else 1 for letter in text
    )
