"""`model.json`."""

import json

from dwkmeans.errors import InputError
from dwkmeans.model.fitted import Model
from dwkmeans.storage.locations import Location
from dwkmeans.storage.plain import from_plain, to_plain

FORMAT, VERSION = "dwkmeans model", 1
FILE_NAME = "model.json"


def write_model(model: Model, file: Location) -> None:
    content = {"format": FORMAT, "format_version": VERSION, **to_plain(model)}
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items())
    file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_model(place: Location) -> Model:
    """From a model file, or from the folder of a run."""
    file = place / FILE_NAME if place.fs.isdir(place.path) else place
    if not file.exists():
        raise InputError(f"There is no model at {file}. Give a model file, or the folder of a finished fit.")
    try:
        content = json.loads(file.read())
        if content["format"] != FORMAT:
            raise KeyError("format")
        version = content["format_version"]
        model = from_plain(Model, content) if version == VERSION else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not a dwkmeans model, or is damaged ({error!r}).") from error
    if model is None:
        raise InputError(f"{file} has format version {version}, and this dwkmeans reads {VERSION}. Upgrade dwkmeans.")
    return model
