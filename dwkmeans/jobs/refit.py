"""Matches an earlier model with a new table and new settings, so that a fit can start from it."""

from dataclasses import fields, replace

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.jobs.apply import match_for_labels
from dwkmeans.jobs.arranging import for_model
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.refit import Refit
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Column, Kind, Reason, Role
from dwkmeans.model.settings import Settings
from dwkmeans.storage.locations import Location
from dwkmeans.storage.model_file import read_model

#: The settings that a refit may change. The others made what it keeps.
FREE = ("n_features_to_select", "solver", "max_iter", "tol", "random_state", "init")


def read_earlier(place: Location) -> Model:
    if not place.exists():
        raise InputError(f'init must be "auto", centres, or an earlier model or run, and there is nothing at {place}.')
    return read_model(place)


def settings_of_refit(settings: Settings, earlier: Model) -> Settings:
    """Each setting that is at its default comes from the earlier model."""
    kept = replace(earlier.settings, n_clusters=len(earlier.sizes))
    given = {each.name: value for each in fields(settings) if (value := getattr(settings, each.name)) != each.default}
    for name in given.keys() - FREE:
        if given[name] not in (getattr(kept, name), getattr(earlier.settings, name)):
            raise InputError(
                f"A refit keeps {name}={getattr(kept, name)!r} from the earlier model; got {given[name]!r}. "
                "Leave it out, or fit anew with no init."
            )
    return replace(kept, **{name: given[name] for name in given.keys() & FREE})


def plan_refit(earlier: Model, data: Input, settings: Settings) -> tuple[Input, Refit]:
    """The table with the earlier model's columns, each read as it was then."""
    matched = match_for_labels(earlier, data)
    features = dict(zip(matched.names, matched.columns.tolist(), strict=True))
    for name in data.unwanted.keys() & features.keys():
        if earlier.clusters.used[features.pop(name)]:
            raise InputError(
                f"A refit keeps the columns of the earlier model, and {name!r} is one of them. "
                "Leave it in, or fit anew with no init."
            )

    before = {column.name: column for column in earlier.schema.columns if column.role is Role.LEFT_OUT}

    def column(name: str) -> Column:
        if name in features:
            return earlier.schema.features[features[name]]._replace(name=name)
        return before.get(name) or Column(name, Kind.UNKNOWN, Role.LEFT_OUT, data.unwanted.get(name, Reason.NOT_CHOSEN))

    schema = replace(
        earlier.schema,
        columns=tuple(map(column, data.source.names)),
        named=data.source.named,
        missing_codes=tuple(matched.data.missing_codes),
        missing_words=tuple(dict.fromkeys([*earlier.schema.missing_words, *data.missing_words])),
        in_table_order=True,
    )
    order = np.array([features[name] for name in schema.names])
    return for_model(replace(matched.data, fixed_schema=schema), earlier, order), Refit(
        earlier, order, schema, settings
    )
