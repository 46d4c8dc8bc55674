"""What each command prints at its end, for people and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.model.diagnostics import Inspection
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Transform
from dwkmeans.report import notes, reasons, words

MOST_LINES = 15


class Summary(NamedTuple):
    lines: list[str]
    values: dict[str, Any]


def of_fit(model: Model, n_rows: int, folder: str, labels: str, report: str) -> Summary:
    from dwkmeans.report.tables import feature_table

    features, selected = feature_table(model), int(model.features.selected.sum())
    evidence = notes.WordedEvidence.of(model)
    transformed = {
        column.name: "outliers" if column.transform.has_limits else "log scale"
        for column in model.schema.features
        if column.transform != Transform()
    }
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
    lines += filter(None, [evidence.k_note])
    lines += _grouped("Left out", reasons.left_out(model.schema)) + _grouped("Transformed", transformed)
    lines += [f"Near-duplicates: {words.listed(group)}" for group in model.duplicate_names[:5]]
    lines += [
        evidence.verdict,
        evidence.agreement_note,
        "",
        f"Labels: {labels}",
        f"Report: {report}",
    ]
    values = {
        "rows": n_rows,
        "n_clusters": len(model.sizes),
        "sizes": model.sizes.tolist(),
        "clusters": words.cluster_sentences(model),
        "selected": features.name[features.selected].tolist(),
        "features": features.to_dict("records"),
        "left_out": reasons.left_out(model.schema),
        "near_duplicates": model.duplicate_names,
        "k_scores": dict(model.k_scores),
        "evidence": asdict(model.evidence) | {"structured": evidence.structured, "verdict": evidence.verdict},
        "inertia": model.history[-1].inertia,
        "converged": model.converged,
        "passes": model.n_passes,
        "seed": model.settings.random_state,
        "output": folder,
        "labels": labels,
        "report": report,
    }
    return Summary(lines, values)


def of_labels(sizes: np.ndarray, n_rows: int, drift: dict[str, str], file: str) -> Summary:
    counts, unlabelled = [int(size) for size in sizes], n_rows - int(sizes.sum())
    lines = [
        f"Labelled {n_rows:,} rows." + f" {unlabelled:,} had no usable cell, and have the label -1." * bool(unlabelled)
    ]
    lines += _aligned(
        [("cluster", "size"), *((str(at), f"{size:,}") for at, size in enumerate(counts[:MOST_LINES]))], ">>"
    )
    lines += [*_rest(len(counts) - MOST_LINES, "--json"), f"Labels: {file}"]
    return Summary(lines, {"rows": n_rows, "sizes": counts, "unlabelled": unlabelled, "drift": drift, "labels": file})


def of_copy(names: list[str], n_rows: int, left_out: dict[str, str], file: str) -> Summary:
    lines = [f"Wrote {n_rows:,} rows of {words.listed(names)} to {file}", *_grouped("Left out", left_out)]
    return Summary(lines, {"rows": n_rows, "columns": names, "left_out": left_out, "output": file})


def of_input(inspection: Inspection) -> Summary:
    facts, rows, columns = inspection.facts, [("column", "type", "kind", "missing", "values", "role")], []
    for column, stored, missing, low, high in inspection.columns:
        role = f"left out: {reasons.why_left_out(column)}" if column.reason else "used"
        values = "" if low is None or high is None else f"{words.cell(column, low)} to {words.cell(column, high)}"
        if column.levels:
            values = shorten(f"{len(column.levels):,}: {', '.join(column.levels[:8])}", 40, placeholder=" ...")
        rows.append((column.name, stored, column.kind, "" if missing is None else f"{missing:.1%}", values, role))
        measures = {"missing": missing, "min": low, "max": high, "levels": list(column.levels)}
        columns.append({"name": column.name, "type": stored, "kind": column.kind, **measures, "fate": role})
    lines = [f"{name}: {value:,}" if isinstance(value, int) else f"{name}: {value}" for name, value in facts.items()]
    return Summary([*lines, "", *_aligned(rows, "<<<><<")], {**facts, "columns": columns})


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]


def _rest(count: int, where: str) -> list[str]:
    return [f"   and {count:,} more in {where}"] if count > 0 else []


def _grouped(title: str, whys: dict[str, str]) -> list[str]:
    return [f"{title} ({reason}): {words.listed(names, 20)}" for reason, names in words.by_reason(whys).items()]
