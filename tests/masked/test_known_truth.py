"""Small simulated studies, scored against fresh measurements. The benchmark runs many more."""

import subprocess
import sys

import numpy as np
import pytest

from helpers import simulated
from morgan import MaskedMORGAN, metrics

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_seed_gives_one_study_with_the_traits_that_it_states():
    study = simulated.simulate(3, rows=40, inputs=2, design="spread", labels=4, blanks=0.0, outputs=2)
    assert list(study.train) == ["x1", "x2", "kind", "y1", "y2"] and len(study.train) == 40
    assert study.train.kind.nunique() == 4 and study.test.x1.between(study.train.x1.min(), study.train.x1.max()).all()
    assert simulated.simulate(3).train.equals(simulated.simulate(3).train)
    assert np.allclose(simulated.simulate(3, design="mixture").test.filter(like="x").sum(axis=1), 100)


def test_intervals_cover_on_small_studies_of_every_kind(seed):
    covered = []
    for number in range(24):
        study = simulated.simulate(number, outputs=1)
        model = MaskedMORGAN(random_state=seed).fit(study.train.drop(columns="y1"), study.train.y1)
        covered.append(metrics.coverage(model.sample(study.test, random_state=0), study.test.y1))
    # A study's own coverage varies by about 0.1, so their median is good to 0.025.
    assert np.median(covered) == pytest.approx(0.91, abs=0.06) and np.mean(np.less(covered, 0.7)) <= 0.2


def test_a_small_table_needs_no_tensorflow():
    script = "import sys, morgan; morgan.MaskedMORGAN().fit([[x] for x in range(30)], [x % 7 for x in range(30)]);"
    assert subprocess.run([sys.executable, "-c", script + "sys.exit('tensorflow' in sys.modules)"]).returncode == 0
