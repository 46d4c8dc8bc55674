"""What each command prints at its end, for people and as JSON."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.execution.table import Table
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.survey import Survey
from dwkmeans.model.fitted import Model
from dwkmeans.report import words
from dwkmeans.storage.locations import Location
from dwkmeans.storage.plain import to_plain

MOST_LINES = 15


class Summary(NamedTuple):
    lines: list[str]
    values: dict[str, Any]


def of_fit(model: Model, n_rows: int, folder: Location, labels: str) -> Summary:
    from dwkmeans.report.tables import feature_table

    features, selected = feature_table(model), int(model.columns.selected.sum())
    shown = features.head(min(selected + 3, MOST_LINES))
    lines = [words.headline(model), ""]
    lines += _aligned(
        [("", "feature", "weight", "explained", "")]
        + [
            ("*" * row.selected, row.name, f"{row.weight:#.3g}", f"{row.explained:.0%}", row.note)
            for row in shown.itertuples()
        ],
        "<<>><",
    )
    lines += [*_rest(len(features) - len(shown), "features.csv"), ""]
    largest = np.sort(np.argsort(-model.sizes, kind="stable")[:MOST_LINES])
    sentences = words.cluster_sentences(model, most=2)
    lines += _aligned(
        [("cluster", "size", ""), *((str(each), words.amount(model.sizes[each]), sentences[each]) for each in largest)],
        ">><",
    )
    lines += [*_rest(len(model.sizes) - len(largest), "clusters.csv"), ""]
    if model.k_scores:
        lines.append(
            "Scores for k (higher is better): " + ", ".join(f"{k}: {score:.2f}" for k, score in model.k_scores)
        )
    lines += _grouped("Left out", model.left_out) + _grouped(
        "Tamed", {name: "outliers" if "values" in how else "log scale" for name, how in model.treatments.items()}
    )
    lines += [f"Near-duplicates: {words.listed(group)}" for group in model.duplicate_names[:5]]
    lines += [
        model.evidence.verdict,
        model.evidence.agreement_note,
        "",
        f"Labels: {folder / labels}",
        f"Report: {folder / 'report.html'}",
    ]
    values = {
        "rows": n_rows,
        "n_clusters": len(model.sizes),
        "sizes": model.sizes.tolist(),
        "clusters": words.cluster_sentences(model),
        "selected": features.name[features.selected].tolist(),
        "features": features.to_dict("records"),
        "left_out": model.left_out,
        "near_duplicates": model.duplicate_names,
        "k_scores": dict(model.k_scores),
        "evidence": to_plain(model.evidence) | {"verdict": model.evidence.verdict},
        "inertia": model.history[-1].inertia,
        "converged": model.converged,
        "passes": model.n_passes,
        "seed": model.settings.random_state,
        "output": str(folder),
        "labels": str(folder / labels),
        "report": str(folder / "report.html"),
    }
    return Summary(lines, values)


def of_labels(sizes: np.ndarray, n_rows: int, drift: dict[str, str], file: Location) -> Summary:
    counts, unlabelled = [int(size) for size in sizes], n_rows - int(sizes.sum())
    lines = [
        f"Labelled {n_rows:,} rows." + f" {unlabelled:,} had no usable cell, and have the label -1." * bool(unlabelled)
    ]
    lines += _aligned(
        [("cluster", "size"), *((str(at), f"{size:,}") for at, size in enumerate(counts[:MOST_LINES]))], ">>"
    )
    lines += [*_rest(len(counts) - MOST_LINES, "--json"), f"Labels: {file}"]
    return Summary(
        lines, {"rows": n_rows, "sizes": counts, "unlabelled": unlabelled, "drift": drift, "labels": str(file)}
    )


def of_copy(names: list[str], n_rows: int, left_out: dict[str, str], file: Location) -> Summary:
    lines = [f"Wrote {n_rows:,} rows of {words.listed(names)} to {file}", *_grouped("Left out", left_out)]
    return Summary(lines, {"rows": n_rows, "columns": names, "left_out": left_out, "output": str(file)})


def of_input(data: Input, table: Table, survey: Survey) -> Summary:
    facts = {"rows": table.n_rows, "blocks": len(table.blocks.nodes), **data.source.facts()}
    measured = dict(
        zip(table.names, zip(survey.missing / survey.n_rows, survey.low, survey.high, strict=True), strict=True)
    )
    left_out, columns = data.left_out, []
    for column in data.source.columns(data.source.names):
        missing, low, high = measured.get(column.name, (None, None, None))
        why = left_out.get(column.name) or ("empty" if missing == 1 else "constant" if low == high else "")
        columns.append(
            {
                "name": column.name,
                "type": column.stored,
                "missing": missing,
                "min": low,
                "max": high,
                "fate": f"left out: {why}" if why else "used",
            }
        )

    def line(name: str, type: str, missing: float | None, min: float, max: float, fate: str) -> tuple[str, ...]:
        span = "" if missing in (None, 1) else f"{words.number(min)} to {words.number(max)}"
        return name, type, "" if missing is None else f"{missing:.1%}", span, fate

    lines = [f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value}" for name, value in facts.items()]
    lines += [
        "",
        *_aligned([("column", "type", "missing", "range", "fate"), *(line(**column) for column in columns)], "<<><<"),
    ]
    return Summary(lines, to_plain(facts | {"columns": columns}))


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]


def _rest(count: int, where: str) -> list[str]:
    return [f"   and {count:,} more in {where}"] if count > 0 else []


def _grouped(title: str, reasons: dict[str, str]) -> list[str]:
    return [f"{title} ({reason}): {words.listed(names, 20)}" for reason, names in words.by_reason(reasons).items()]
