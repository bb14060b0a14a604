"""BoTorch's next batch, in the peers' environment. This file never imports `morgan`.

Each line of standard input names an .npz task, with inputs `x` from 0 to 1 and results `y` to maximise.
The chosen inputs replace that file.
"""

import contextlib
import sys
import warnings

import numpy as np
import torch
from botorch.acquisition import qLogExpectedImprovement
from botorch.acquisition.multi_objective.logei import qLogExpectedHypervolumeImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from gpytorch.mlls import ExactMarginalLogLikelihood


def choose(task: dict[str, torch.Tensor]) -> torch.Tensor:
    """The default Gaussian process with qLogEI or, for two goals, qLogEHVI from the very corner that is scored."""
    x, y, n = task["x"], task["y"], int(task["n"])
    model = SingleTaskGP(x, y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    if "corner" in task:
        front = FastNondominatedPartitioning(task["corner"], y)
        merit = qLogExpectedHypervolumeImprovement(model, task["corner"], front)
    else:
        merit = qLogExpectedImprovement(model, y.max())
    if "candidates" in task:
        return optimize_acqf_discrete(merit, n, task["candidates"])[0]
    ones = torch.ones(x.shape[1], dtype=x.dtype)
    sums = [(torch.arange(len(ones)), ones, 1.0)] if task["is_mixture"] else None
    limits = torch.stack([0 * ones, ones])
    return optimize_acqf(merit, limits, n, 10, 512, equality_constraints=sums, sequential=True)[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for line in sys.stdin:
        task = {name: torch.tensor(array) for name, array in np.load(line.strip()).items()}
        torch.manual_seed(int(task["seed"]))
        with contextlib.redirect_stdout(sys.stderr):
            np.savez(line.strip(), chosen=choose(task).numpy())
        print("done", flush=True)
