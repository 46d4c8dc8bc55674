"""`model.json`."""

import msgspec

from dwkmeans.errors import InputError
from dwkmeans.model.fitted import Model
from dwkmeans.storage.formats.conversion import model_record, to_model
from dwkmeans.storage.formats.encoding import encode
from dwkmeans.storage.formats.migrations import MODEL_MIGRATIONS, upgrade
from dwkmeans.storage.formats.records import MODEL_FORMAT, ModelRecord
from dwkmeans.storage.locations import Location

FILE_NAME = "model.json"


def write_model(model: Model, file: Location) -> None:
    """With one field on each line."""
    fields = msgspec.structs.asdict(model_record(model))
    lines = (b"%s: %s" % (encode(name), encode(value)) for name, value in fields.items())
    file.write(b"{\n" + b",\n".join(lines) + b"\n}\n")


def read_model(place: Location) -> Model:
    """From a model file, or from the folder of a run."""
    file = place / FILE_NAME if place.is_folder() else place
    if not file.exists():
        raise InputError(f"There is no model at {file}. Give a model file, or the folder of a finished fit.")
    try:
        content = msgspec.json.decode(file.read())
        if content["format"] != MODEL_FORMAT:
            raise KeyError("format")
        return to_model(msgspec.convert(upgrade(content, MODEL_MIGRATIONS, file), ModelRecord))
    except InputError:
        raise
    except (msgspec.MsgspecError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} is not a dwkmeans model, or is damaged ({error!r}).") from error
