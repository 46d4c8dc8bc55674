"""What a fit did to the columns, how far to trust it, and how new rows differ, in words."""

import math
from dataclasses import dataclass

import numpy as np

from dwkmeans.model.diagnostics import Drift, DriftKind, Evidence, StartKind, Structure
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import AS_IT_IS, Shared, Span, Transform
from dwkmeans.report import words

STARTS = {
    StartKind.CORRELATED: "all columns that are not noise",
    StartKind.BIMODAL: "columns with two peaks",
    StartKind.ONE_SET: "one set of correlated columns",
    StartKind.MERGED: "merged centres",
    StartKind.GIVEN: "given centres",
    StartKind.EARLIER: "the clusters of an earlier model",
    StartKind.WHITENED: "whitened columns",
    StartKind.COMPONENTS: "the leading components",
}


SHARED = {
    Shared.ASKED: "",
    Shared.MOSTLY_ZEROS: ", since the matrix is wide and mostly zeros",
    Shared.EQUAL_LENGTHS: ", since the rows are of equal length",
}
NORMALIZED = {
    "unit": "Each row was scaled to length 1, and all values are given on that scale.",
    "log": "Each row's counts were scaled to a total of 10,000, and all values are given as log(1 + that).",
}


@dataclass(frozen=True)
class WordedEvidence(Evidence):
    @staticmethod
    def of(model: Model) -> WordedEvidence:
        return WordedEvidence(**vars(model.evidence))

    @property
    def start_note(self) -> str:
        return f"The winning start was from {STARTS[self.start]}."

    @property
    def verdict(self) -> str:
        if self.structure is Structure.NONE:
            return "The table shows no structure: these clusters are arbitrary cuts."
        if self.structure is Structure.CONTINUOUS:
            return "The clusters are segments of one continuous cloud: its columns vary together, but it has no gaps."
        count = f": a gap parts {self.clusters_apart} of the clusters from their neighbours" * bool(self.clusters_apart)
        return f"The table has separate groups{count}."

    @property
    def finding(self) -> str:
        """The verdict and the agreement, for a reader who knows no statistics."""
        finding = {
            Structure.NONE: "The rows do not fall into groups. These clusters are arbitrary cuts: do not act on them.",
            Structure.CONTINUOUS: "The rows shade into each other with no gaps. The clusters are segments of a range.",
            Structure.GROUPS: "The rows fall into groups, and some or all of these stand clearly apart.",
        }[self.structure]
        if self.agreement is None or self.structure is Structure.NONE:
            return finding
        again = "much the same" if self.agreement > 0.9 else "similar" if self.agreement > 0.6 else "rather different"
        return f"{finding} Starting the search afresh finds {again} clusters."

    @property
    def k_note(self) -> str:
        return f"About as good: k = {', '.join(map(str, self.close_ks))}." if self.close_ks else ""

    @property
    def agreement_note(self) -> str:
        if self.agreement is None:
            return "There was one start, so there is no agreement to measure."
        how = "closely" if self.agreement > 0.9 else "in part" if self.agreement > 0.6 else "poorly"
        return f"Independent starts agree {how} with the result (adjusted Rand index {self.agreement:.2f})."


def scaling_notes(model: Model) -> list[str]:
    """What was done to all the numbers together, if it was not plain standardising."""
    schema, notes = model.schema, [NORMALIZED[model.settings.normalize]] if model.settings.normalize else []
    if schema.shared:
        notes.append(f"The columns share one unit and keep their relative scale{SHARED[schema.shared]}.")
    elif model.settings.scaling == "auto" and schema.unit_groups:
        vectors = [vector[0] for group in schema.unit_groups if (vector := schema.features[group[0]].vector)]
        notes.append(f"The elements of {words.in_prose(vectors)} keep their relative scale.")
    if model.settings.shape == "adaptive" and not model.clusters.shapes:
        notes.append("The clusters are round, since adaptive shapes do not suit a matrix that is mostly zeros.")
    return notes + ["Rows are compared by their direction."] * schema.is_directional


def shape_advice(model: Model) -> str:
    if model.evidence.are_round or model.clusters.shapes:
        return ""
    return 'These clusters are not round, so --shape adaptive (in Python, shape="adaptive") may find better ones.'


def cautions(model: Model) -> list[str]:
    found = []
    if not model.converged:
        found.append(
            f"The fit had not settled after max_iter={model.settings.max_iter} rounds. Allow more, or raise tol."
        )
    if empty := np.count_nonzero(model.sizes == 0):
        why = (
            "no row is near them now. They keep their numbers"
            if model.changes
            else "too few rows differ. Ask for fewer"
        )
        found.append(f"{empty} of the {len(model.sizes)} clusters are empty: {why}.")
    return found


def treatments(model: Model) -> dict[str, str]:
    """A sentence for each column that is transformed."""
    pairs = zip(model.schema.features, model.features.outlier_shares, strict=True)
    return {
        column.name: words
        for column, share in pairs
        if column.transform != AS_IT_IS and (words := _treatment(column.transform, share))
    }


def _treatment(transform: Transform, outlier_share: float) -> str:
    notes = []
    if beyond := _beyond(transform.fence):
        how_many = f"{outlier_share:.2%} of cells" if outlier_share >= 1e-4 else "a few cells"
        notes.append(f"values {beyond} count as missing ({how_many})")
    if beyond := _beyond(transform.cap):
        notes.append(f"{'other ' * len(notes)}values {beyond} are capped there")
    if transform.log:
        notes.append(f"log scale from {transform.log.origin:.4g}" if transform.log.origin else "log scale")
    return "; ".join(notes)


def _beyond(span: Span) -> str:
    sides = zip(("below", "above"), span, strict=True)
    return " or ".join(f"{side} {limit:.4g}" for side, limit in sides if math.isfinite(limit))


def drift_sentences(drifts: list[Drift]) -> dict[str, str]:
    return {drift.column: _drift(drift) for drift in drifts}


def _drift(drift: Drift) -> str:
    if drift.kind is DriftKind.NEW_LEVELS:
        share = words.percent(min(drift.share, 1))
        return f"{drift.cells:,} of its cells ({share}) have a level that is new, or was rare in the fit"
    if drift.kind is DriftKind.OTHER_LEVELS:
        return f"{drift.share:.0%} of its cells have moved to other levels"
    if drift.kind is DriftKind.EMPTIED:
        return f"{drift.share:.0%} of its cells are missing"
    if drift.kind is DriftKind.OUT_OF_RANGE:
        return f"{drift.share:.0%} of its cells lie far outside the range of the fit"
    return (
        f"its mean is {drift.mean:.4g} against {drift.fitted_mean:.4g} in the fit, "
        f"with {round(drift.spread_ratio, 4):.2g} times the spread"
    )
