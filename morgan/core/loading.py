"""Open a saved model as the class that saved it."""

import morgan
from morgan.core import migrations, storage
from morgan.core.estimator import Model, State
from morgan.tables.atomic import PathLike
from morgan.tables.schema import Schema

_CLASSES = ("GPR", "MORGAN", "MaskedMORGAN")


def load(path: PathLike) -> Model:
    """Read a file written by `save`, in this or any earlier release. No code in the file is run."""
    header, arrays = storage.read(path)
    try:
        if header["class"] not in _CLASSES:
            raise KeyError(header["class"])
        state: State = {part: {} for part in header["parts"]}
        for key, array in arrays.items():
            part, name = key.split("/", 1)
            state[part][name] = array.astype("float32") if array.dtype == "float16" else array  # As in checkpoints.
        migrations.upgrade(header, state)
        return getattr(morgan, header["class"])._restored(
            header["parameters"], Schema.from_dict(header["schema"]), state
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged morgan model file: {error!r}.") from error
