"""Matches what the settings say about columns with the columns of a table."""

from dataclasses import replace

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.method.steering import Steering
from dwkmeans.model.schema import Role, Schema
from dwkmeans.model.settings import Settings
from dwkmeans.report import reasons
from dwkmeans.sources.patterns import matching


def steering_of(settings: Settings, schema: Schema) -> Steering:
    positions = {column.name: at for at, column in enumerate(schema.features) if column.role is Role.FEATURE}
    left_out = reasons.left_out(schema)

    def features(patterns: str | list[str], option: str) -> list[int]:
        patterns = [patterns] if isinstance(patterns, str) else patterns
        for pattern in patterns:
            if not matching([pattern], list(positions)) and (unused := matching([pattern], list(left_out))):
                raise InputError(
                    f"{option}: column {unused[0]!r} does not shape the clusters ({left_out[unused[0]]}). "
                    f"Remove it from {option}, or bring it in with `numeric` or `categorical`."
                )
        return [positions[name] for name in matching(patterns, list(positions), option)]

    weights = np.ones(len(schema.features))
    for pattern, weight in (settings.column_weights or {}).items():
        weights[features(pattern, "column_weights")] = weight
    if not weights[list(positions.values())].any():
        raise InputError("column_weights gives every column the weight 0. Leave at least one above 0.")
    groups = [features(patterns, "column_groups") for patterns in (settings.column_groups or {}).values()]
    members = [at for group in groups for at in group]
    if shared := [at for at in members if members.count(at) > 1]:
        raise InputError(
            f"column_groups has {schema.names[shared[0]]!r} in two groups. Give each column to one at most."
        )
    return Steering(weights, groups)


def with_init_for(settings: Settings, schema: Schema) -> Settings:
    """Given centres may have an entry for each column, or for each number. They get one for each feature."""
    if (given := settings.initial_centers()) is None:
        return settings
    numbers = [column.name for column in schema.features if column.role is Role.FEATURE and not column.is_category]
    layouts = {len(names): names for names in (numbers, [column.name for column in schema.columns])}
    if given.shape[1] not in layouts:
        raise InputError(f"init has {given.shape[1]} columns, but the table has {len(numbers)} numeric ones.")
    by_name, is_number = dict(zip(layouts[given.shape[1]], given.T, strict=True)), set(numbers)
    cells = [by_name[name] if name in is_number else np.full(len(given), np.nan) for name in schema.names]
    return replace(settings, init=np.transpose(cells).tolist())
