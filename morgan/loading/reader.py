"""Open a saved model as the class that saved it."""

from morgan.atomic import PathLike
from morgan.core import storage
from morgan.core.estimator import Model, State
from morgan.loading import migrations
from morgan.masked.model import MaskedMORGAN
from morgan.paper.gpr import GPR
from morgan.paper.model import MORGAN
from morgan.schema.table import Schema

_CLASSES: dict[str, type[Model]] = {"GPR": GPR, "MORGAN": MORGAN, "MaskedMORGAN": MaskedMORGAN}


def load(path: PathLike) -> Model:
    """Read a file written by `save`, in this or any earlier release. No code in the file is run."""
    header, arrays = storage.read(path)
    try:
        state: State = {part: {} for part in header["parts"]}
        for key, array in arrays.items():
            part, name = key.split("/", 1)
            state[part][name] = array.astype("float32") if array.dtype == "float16" else array  # As in checkpoints.
        migrations.upgrade(header, state)
        return _CLASSES[header["class"]]._restored(header["parameters"], Schema.from_dict(header["schema"]), state)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged morgan model file: {error!r}.") from error
