"""A stored model and a seed give the same draws on another processor."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import morgan
from helpers import checkpoints, studies
from morgan import GPR, MORGAN
from morgan.datasets import spirals
from morgan.publishing import imitate, paths

DRAW = """
import pickle, sys, warnings, morgan
warnings.simplefilter("ignore")
questions = pickle.load(sys.stdin.buffer)
draws = {name: morgan.load(path).sample(X, 5, random_state=1) for name, (path, X) in questions.items()}
pickle.dump(draws, sys.stdout.buffer)
"""


def stored(name, model):
    job = studies.synthetic_job(model, name, 500, 0.2, 0)
    return checkpoints.obtain(job, retrain=False)[0], job.X[:200]


@pytest.fixture(scope="module")
def draws(tmp_path_factory):
    """For each case, (draws here, draws on the imitated processor)."""
    published, inputs = stored("lines", MORGAN.as_published(search="bank"))
    models = map(morgan.load, sorted(paths.CHECKPOINTS.glob("MORGAN-*")))
    spiral = next(model for model in models if model.architecture == "convolutional" and model.n_latents == 12)
    cases = {
        "one known": stored("lines", MORGAN()),
        "two known": stored("helix", MORGAN()),
        "twenty known": (spiral, spirals(40, random_state=1).iloc[:, :20]),
        "Algorithm 1": (studies.searching(published, "algorithm-1"), inputs),
        "GPR": (studies.synthetic_job(GPR(), "lines", 200, 0.2, 0).train(), inputs),
    }
    folder = tmp_path_factory.mktemp("models")
    for name, (model, _) in cases.items():
        model.save(folder / name)
    questions = pickle.dumps({name: (folder / name, X) for name, (_, X) in cases.items()})
    command = [sys.executable, "-m", imitate.__name__, sys.executable, "-c", DRAW]
    there = pickle.loads(subprocess.run(command, input=questions, stdout=subprocess.PIPE, check=True).stdout)
    return {
        name: (morgan.load(folder / name).sample(X, 5, random_state=1), there[name]) for name, (_, X) in cases.items()
    }


@pytest.mark.filterwarnings("ignore:The search did not reach", "ignore:.*outside the training range")
@pytest.mark.parametrize("case", ["one known", "two known", "twenty known", "Algorithm 1", "GPR"])
def test_draws_are_the_same_to_rounding(draws, case):
    here, there = draws[case]
    moved = ~np.isclose(here, there, rtol=0, atol=0.002 * np.nanstd(here), equal_nan=True).all(-1)
    assert np.isfinite(here).all(-1).sum() > 100 and moved.sum() <= 2


def test_the_imitation_turns_off_every_optional_feature_of_numpy():
    script = "import numpy; print(numpy.show_config('dicts')['SIMD Extensions'].get('found', []))"
    prefix = [sys.executable, "-m", imitate.__name__]
    done = subprocess.run([*prefix, *prefix, sys.executable, "-W", "error", "-c", script], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"[]", b"")
