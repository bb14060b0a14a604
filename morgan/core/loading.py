"""Open a saved model as the class that saved it."""

import morgan
from morgan.core import storage
from morgan.core.estimator import Model
from morgan.tables import atomic
from morgan.tables.schema import Schema

_CLASSES = ("GPR", "MORGAN", "MaskedMORGAN")


def load(path: atomic.PathLike) -> Model:
    """Read a file written by `save`. No code in the file is run."""
    header, arrays = storage.read(path)
    try:
        if header["class"] not in _CLASSES:
            raise KeyError(header["class"])
        model = getattr(morgan, header["class"])(**header["parameters"])
        state: dict[str, dict] = {part: {} for part in header["parts"]}
        for key, array in arrays.items():
            part, name = key.split("/", 1)
            state[part][name] = array.astype("float32") if array.dtype == "float16" else array  # As in checkpoints.
        return model._adopt(Schema.from_dict(header["schema"]), state)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged morgan model file: {error!r}.") from error
