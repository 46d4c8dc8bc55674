"""What each command prints at its end, for people and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.model.diagnostics import Changes, Inspection
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import AS_IT_IS
from dwkmeans.model.statistics import Tally
from dwkmeans.report import changes, notes, reasons, words
from dwkmeans.report.rules import cluster_names
from dwkmeans.report.traits import cluster_markers, cluster_sentences, is_marked_by_presence

MOST_LINES, MOST_LISTED = 15, 100_000


class Summary(NamedTuple):
    lines: list[str]
    values: dict[str, Any]
    is_verbatim: bool = False  # for a program to read, so that no character may change


def of_fit(model: Model, n_rows: int, folder: str, labels: str, report: str) -> Summary:
    from dwkmeans.report.tables import feature_table

    features, selected = feature_table(model), int(model.features.selected.sum())
    evidence = notes.WordedEvidence.of(model)
    transformed = {
        column.name: "outliers" if column.transform.has_limits else "log scale"
        for column in model.schema.features
        if column.transform != AS_IT_IS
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
    sentences = cluster_sentences(model, most=2)
    if is_marked_by_presence(model):
        sentences = [
            f"{words.percent(share)}; {', '.join(own[:8])}"
            for share, own in zip(model.shares, cluster_markers(model), strict=True)
        ]
    lines += _aligned(
        [("cluster", "size", ""), *((str(each), words.amount(model.sizes[each]), sentences[each]) for each in largest)],
        ">><",
    )
    lines += [*_rest(len(model.sizes) - len(largest), "clusters.csv"), *filter(None, [words.unlabelled(model)]), ""]
    if model.changes:
        moves = changes.cluster_changes(model, model.changes)
        lines += [
            changes.headline(model.changes),
            *_aligned([(f"{each:7}", moves[each]) for each in largest], "><"),
            "",
        ]
    if model.k_scores:
        lines.append(
            "Scores for k (higher is better): " + ", ".join(f"{k}: {score:.2f}" for k, score in model.k_scores)
        )
    lines += filter(None, [evidence.k_note])
    lines += _grouped("Left out", reasons.left_out(model.schema)) + _grouped("Transformed", transformed)
    lines += notes.scaling_notes(model)
    lines += [f"Near-duplicates: {words.listed(group)}" for group in model.duplicate_names[:5]]
    lines += [
        evidence.verdict,
        *filter(None, [notes.shape_advice(model)]),
        *[evidence.agreement_note] * (not model.changes),
        "",
        f"Labels: {labels}",
        f"Report: {report}",
    ]
    values = {
        "rows": n_rows,
        "n_clusters": len(model.sizes),
        "sizes": model.sizes.tolist(),
        "unlabelled": model.unlabelled,
        "names": cluster_names(model),
        "clusters": cluster_sentences(model),
        "selected": features.name[features.selected].tolist(),
        "features": features.head(MOST_LISTED).to_dict("records"),
        "markers": cluster_markers(model),
        "shared_scale": model.schema.shared,
        "left_out": reasons.left_out(model.schema),
        "near_duplicates": model.duplicate_names,
        "k_scores": dict(model.k_scores),
        "evidence": asdict(model.evidence) | {"structured": evidence.structured, "verdict": evidence.verdict},
        "refit": model.changes and _refit(model, model.changes),
        "inertia": model.history[-1].inertia,
        "converged": model.converged,
        "passes": model.n_passes,
        "seed": model.settings.random_state,
        "output": folder,
        "labels": labels,
        "report": report,
    }
    return Summary(lines, values)


def _refit(model: Model, found: Changes) -> dict[str, Any]:
    return {
        "kept_share": found.kept_share,
        "earlier_shares": found.earlier_shares,
        "shares": model.shares,
        "moves": np.linalg.norm(changes.moves(model, found), axis=1),
    }


def of_labels(tally: Tally, n_rows: int, drift: dict[str, str], file: str) -> Summary:
    counts = [int(size) for size in tally.stats.sizes]
    unlabelled, unusual_share = n_rows - sum(counts), tally.n_unusual / n_rows
    lines = [
        f"Labelled {n_rows:,} rows, of which {tally.n_unusual:,} ({unusual_share:.1%}) are unusual."
        + f" {unlabelled:,} had no usable cell, and have the label -1." * bool(unlabelled)
    ]
    lines += _aligned(
        [("cluster", "size"), *((str(at), f"{size:,}") for at, size in enumerate(counts[:MOST_LINES]))], ">>"
    )
    lines += [*_rest(len(counts) - MOST_LINES, "--json"), f"Labels: {file}"]
    values = {
        "rows": n_rows,
        "sizes": counts,
        "unlabelled": unlabelled,
        "unusual": tally.n_unusual,
        "unusual_share": unusual_share,
    }
    return Summary(lines, values | {"drift": drift, "labels": file})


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
