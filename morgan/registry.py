"""Open a saved model as the class that saved it."""

from morgan import storage
from morgan.base import Model
from morgan.gpr import GPR
from morgan.masked.model import MaskedMORGAN
from morgan.paper.model import MORGAN
from morgan.tables.schema import Schema

_CLASSES: dict[str, type[Model]] = {cls.__name__: cls for cls in (GPR, MORGAN, MaskedMORGAN)}


def load(path: storage.PathLike) -> Model:
    """Read a file written by `save`. No code in the file is run."""
    header, arrays = storage.read(path)
    try:
        model = _CLASSES[header["class"]](**header["parameters"])
        state: dict[str, dict] = {part: {} for part in header["parts"]}
        for key, array in arrays.items():
            part, name = key.split("/", 1)
            state[part][name] = array.astype("float32") if array.dtype == "float16" else array  # As in checkpoints.
        return model._adopt(Schema.from_dict(header["schema"]), state)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged morgan model file: {error!r}.") from error
