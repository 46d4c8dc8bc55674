"""Shows what a fit would see."""

import numpy as np

from dwkmeans.jobs.arranging import for_fit
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.prepare.columns import recognise
from dwkmeans.method.sampling import sample_size
from dwkmeans.model.diagnostics import InspectedColumn, Inspection
from dwkmeans.model.schema import Reason
from dwkmeans.model.settings import Settings


def inspect_table(data: Input) -> Inspection:
    data = for_fit(data, Settings())
    names = data.schema.names
    table = data.table(names, data.plan(names, data.block_size(names, 1)))
    survey = table.survey(sample_size(table.cells_per_row or len(names), 1), np.random.default_rng(0))
    measures = dict(zip(names, np.c_[survey.missing / survey.n_rows, survey.low, survey.high].tolist(), strict=True))
    schema = data.schema.with_features(recognise(data.schema, survey, data.no_ids))
    columns = []
    for column, stored in zip(schema.columns, data.source.columns(data.source.names), strict=True):
        missing, low, high = measures.get(column.name, (None, None, None))
        is_constant = not column.scale.deviation if column.is_category else low == high
        reason = column.reason or (Reason.EMPTY if missing == 1 else Reason.CONSTANT if is_constant else None)
        span = (None, None) if missing == 1 or column.is_category else (low, high)
        columns.append(InspectedColumn(column._replace(reason=reason), stored.stored, missing, *span))
    return Inspection({"rows": table.n_rows, "blocks": len(table.blocks), **data.source.facts()}, columns)
