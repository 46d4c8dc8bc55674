"""Why a column is left out, in words."""

from dwkmeans.model.schema import Column, Kind, Reason, Schema

KINDS = {
    Kind.NUMBER: "numbers",
    Kind.NUMBER_WITH_UNIT: "numbers with a unit or mark that is not read",
    Kind.TEXT: "text",
    Kind.CATEGORY: "categories",
    Kind.DATE: "dates",
    Kind.DURATION: "durations",
    Kind.COMPLEX: "complex numbers",
    Kind.OTHER: "not numbers",
    Kind.UNKNOWN: "empty",
}
REASONS = {
    Reason.EXCLUDED: "excluded",
    Reason.NOT_CHOSEN: "not chosen",
    Reason.ROW_WEIGHTS: "the row weights",
    Reason.ROW_INDEX: "a saved row index",
    Reason.OTHER_SHAPE: "another shape",
    Reason.EMPTY: "empty",
    Reason.CONSTANT: "constant",
    Reason.DESCRIBE_ONLY: "describes only",
    Reason.ID: "an id",
    Reason.FREE_TEXT: "free text",
    Reason.RARE_LEVELS: "mostly rare levels",
}


def why_left_out(column: Column) -> str:
    if column.reason is Reason.MIXED_UNITS:
        return f"mixed units, {' and '.join(column.units)}"
    return REASONS[column.reason] if column.reason in REASONS else KINDS[column.kind]


def left_out(schema: Schema) -> dict[str, str]:
    return {column.name: why_left_out(column) for column in schema.columns if column.reason}
