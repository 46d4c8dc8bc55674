"""Between the model's values and their stored records. A renamed class or field changes this file, and no format."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct, structs

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Changes, ClusterMap, Evidence, StartKind, Structure
from dwkmeans.model.fitted import FeatureStats, Model, Step
from dwkmeans.model.profiles import ClusterRule, Comparison, Condition, LabelImage, Norms, Profiles
from dwkmeans.model.schema import Cells, Column, Kind, Log, Reason, Role, Scale, Schema, Shared, Span, Transform
from dwkmeans.model.settings import Settings
from dwkmeans.model.shapes import Bundle, Shapes
from dwkmeans.model.stages import Start, Weights
from dwkmeans.storage.formats import records


def model_record(model: Model) -> records.ModelRecord:
    return _record(
        records.ModelRecord,
        model,
        format=records.MODEL_FORMAT,
        format_version=records.VERSION,
        schema=_schema_record(model.schema),
        centers=model.clusters.centers,
        factors=model.clusters.factors,
        shapes=model.clusters.shapes and _record(records.ShapesRecord, model.clusters.shapes),
        features=_record(records.FeaturesRecord, model.features),
        evidence=_record(records.EvidenceRecord, model.evidence),
        profiles=_record(records.ProfilesRecord, model.profiles),
        rules=[_record(records.RuleRecord, rule) for rule in model.rules],
        norms=_record(records.NormsRecord, model.norms),
        map=_record(records.MapRecord, model.map),
        image=model.image and _record(records.ImageRecord, model.image),
        changes=model.changes and _record(records.ChangesRecord, model.changes),
        settings=model.settings.stored(),
    )


def to_model(record: records.ModelRecord) -> Model:
    schema, image, changes = _to_schema(record.schema), record.image, record.changes
    return Model(
        schema=schema,
        clusters=Clusters(
            _array(record.centers), _array(record.factors), schema.level_owners, _to_shapes(record.shapes)
        ),
        features=FeatureStats(**_arrays(record.features, "ranking", selected=np.array(record.features.selected))),
        duplicates=record.duplicates,
        sizes=_array(record.sizes),
        unlabelled=record.unlabelled,
        weighted=record.weighted,
        n_rows=record.n_rows,
        history=_to_steps(record.history),
        converged=record.converged,
        n_passes=record.n_passes,
        k_scores=record.k_scores,
        evidence=_to_evidence(record.evidence),
        profiles=Profiles(
            **_arrays(record.profiles, "columns", has_exact_quartiles=record.profiles.has_exact_quartiles)
        ),
        rules=[*map(_to_rule, record.rules)],
        norms=_to_norms(record.norms),
        map=_to_map(record.map),
        image=LabelImage(image.dims, image.shape, np.array(image.labels)) if image else None,
        changes=Changes(**_arrays(changes, kept_share=changes.kept_share)) if changes else None,
        table_options=record.table_options,
        settings=Settings.from_stored(record.settings),
        versions=record.versions,
    )


def start_record(start: Start) -> records.StartRecord:
    return _record(
        records.StartRecord,
        start,
        schema=_schema_record(start.schema),
        weights=_record(records.WeightsRecord, start.weights),
        evidence=_record(records.EvidenceRecord, start.evidence),
        shapes=start.shapes and _record(records.ShapesRecord, start.shapes),
    )


def to_start(record: records.StartRecord) -> Start:
    return Start(
        schema=_to_schema(record.schema),
        remote_rows=record.remote_rows,
        centers=_array(record.centers),
        weights=Weights(**_arrays(record.weights)),
        shares=_array(record.shares),
        steps=_array(record.steps),
        duplicates=record.duplicates,
        evidence=_to_evidence(record.evidence),
        k_scores=record.k_scores,
        shapes=_to_shapes(record.shapes),
        passes=record.passes,
    )


def _record[Record: Struct](kind: type[Record], value: Any, **others: Any) -> Record:
    """Each field from the value's attribute of the same name, but for the `others`."""
    return kind(**{name: others[name] if name in others else getattr(value, name) for name in kind.__struct_fields__})


def _array(cells: Any) -> np.ndarray:
    return np.array(cells, float)


def _arrays(record: Struct, *whole: str, **others: Any) -> dict[str, Any]:
    """Each field as an array of floats, but for those that hold `whole` numbers, and the `others`."""
    fields = {name: cells for name, cells in structs.asdict(record).items() if name not in others}
    return {name: np.array(cells, int if name in whole else float) for name, cells in fields.items()} | others


def _schema_record(schema: Schema) -> records.SchemaRecord:
    columns, codes = [*map(_column_record, schema.columns)], [*map(str, schema.missing_codes)]
    return _record(records.SchemaRecord, schema, columns=columns, missing_codes=codes)


def _column_record(column: Column) -> records.ColumnRecord:
    record = records.ColumnRecord(
        column.name,
        column.kind,
        column.role,
        column.reason,
        levels=column.levels,
        units=column.units,
        cells=column.cells,
        vector=column.vector,
    )
    if column.transform.has_limits:
        record.fence, record.cap = column.transform.fence, column.transform.cap
    if column.role is not Role.LEFT_OUT:
        record.log, record.scale = column.transform.log, column.scale  # type: ignore[assignment]
    return record


def _to_schema(record: records.SchemaRecord) -> Schema:
    return Schema(
        tuple(map(_to_column, record.columns)),
        record.named,
        tuple(map(float, record.missing_codes)),
        record.in_table_order,
        record.missing_words,
        Shared(record.shared) if record.shared else None,
        record.is_directional,
    )


def _to_column(record: records.ColumnRecord) -> Column:
    transform = Transform(_to_span(*record.fence), _to_span(*record.cap), Log(*record.log) if record.log else None)
    reason = Reason(record.reason) if record.reason else None
    scale = Scale(*_array(record.scale).tolist())
    return Column(
        record.name,
        Kind(record.kind),
        Role(record.role),
        reason,
        transform,
        scale,
        record.levels,
        record.units,
        Cells(record.cells),
        record.vector,
    )


def _to_span(low: float | None, high: float | None) -> Span:
    return -math.inf if low is None else low, math.inf if high is None else high


def _to_steps(history: records.Matrix) -> list[Step]:
    return [Step(*step) for step in _array(history).tolist()]


def _to_evidence(record: records.EvidenceRecord) -> Evidence:
    return replace(
        Evidence(**structs.asdict(record)), start=StartKind(record.start), structure=Structure(record.structure)
    )


def _to_shapes(record: records.ShapesRecord | None) -> Shapes | None:
    if not record:
        return None
    bundles = tuple(Bundle(np.array(features), _array(correlations)) for features, correlations in record.bundles)
    return Shapes(**_arrays(record, bundles=bundles))


def _to_rule(record: records.RuleRecord) -> ClusterRule:
    conditions = (Condition(feature, Comparison(how), *rest) for feature, how, *rest in record.conditions)  # type: ignore[arg-type]
    return ClusterRule(tuple(conditions), *_array([record.precision, record.recall]).tolist())


def _to_norms(record: records.NormsRecord) -> Norms:
    ranges = _array([_to_span(*span) for span in zip(*record.ranges, strict=True)]).T
    return Norms(record.spread, _array(record.farthest), ranges, _array(record.variances))


def _to_map(record: records.MapRecord) -> ClusterMap:
    cells = _array(record.cells).reshape(-1, 4)  # there may be none
    return ClusterMap(**_arrays(record, columns=record.columns, bins=record.bins, cells=cells))
