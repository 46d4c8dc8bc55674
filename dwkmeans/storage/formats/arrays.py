"""The large parts of a checkpoint as named arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from dwkmeans.model.fitted import Step
from dwkmeans.model.shapes import Shapes
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.stages import State, Weights
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.storage.formats.encoding import encode
from dwkmeans.storage.formats.records import SPARSE_ARRAYS, STATE_ARRAYS, SURVEY_ARRAYS

Arrays = Mapping[str, Any]


def survey_arrays(survey: Survey) -> Arrays:
    arrays = {name: getattr(survey, name) for name in SURVEY_ARRAYS}
    if isinstance(rows := survey.sample, SparseRows):
        parts = rows.matrix.data, rows.matrix.indices, rows.matrix.indptr, rows.places, survey.moments
        arrays |= dict(zip(SPARSE_ARRAYS, parts, strict=True)) | {"sample": rows.beside}
    return arrays | {"dictionaries": np.frombuffer(encode(survey.dictionaries), np.uint8)}


def to_survey(arrays: Arrays) -> Survey:
    n_rows, *others = (arrays[name] for name in SURVEY_ARRAYS)
    texts = arrays["dictionaries"].tobytes() if "dictionaries" in arrays else b"{}"
    survey = replace(Survey(int(n_rows), *others), dictionaries=msgspec.json.decode(texts, type=dict[int, list[str]]))
    if SPARSE_ARRAYS[0] not in arrays:
        return survey
    *parts, places, moments = (arrays[name] for name in SPARSE_ARRAYS)
    matrix = sparse.csr_array(tuple(parts), (len(survey.sample), len(survey.missing)))
    return replace(survey, sample=SparseRows(matrix, places, survey.sample), moments=moments)


def state_arrays(state: State) -> Arrays:
    parts = {"weights": state.weights, "stats": state.stats}
    arrays = {f"{part}.{name}": getattr(value, name) for part, value in parts.items() for name in STATE_ARRAYS[part]}
    return arrays | {"history": np.array(state.history)}


def to_state(shapes: Shapes | None, arrays: Arrays) -> State:
    def fields(part: str) -> dict[str, Any]:
        return {name: arrays[f"{part}.{name}"] for name in STATE_ARRAYS[part]}

    stats = ClusterStats(**fields("stats"))
    history = tuple(Step(*step) for step in arrays["history"].tolist())
    return State(Weights(**fields("weights")), stats, history, shapes)
