"""Fit the peers that live in environments of their own. This file never imports `morgan`.

Each line of standard input names a method and an .npz task; the draws and times replace that file.
"""

import contextlib
import copy
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np

Sampler = Callable[[np.ndarray, int], np.ndarray]
_SKEWED = 1.0  # The usual rule of thumb.


def engression(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """Four layers and 4,000 steps of 256 rows at 1e-3: the package's defaults underfit."""
    import torch
    from engression import engression as fit

    torch.manual_seed(seed)
    batches = -(-len(x) // 256)
    model = fit(
        torch.tensor(x).float(),
        torch.tensor(y).float(),
        num_layer=4,
        lr=1e-3,
        num_epochs=-(-4000 // batches),
        batch_size=256,
        verbose=False,
    )
    return lambda query, n: model.sample(torch.tensor(query).float(), n).numpy().transpose(0, 2, 1)


def flow(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """A neural spline flow, three transforms of 64 by 64, stopped on a held-out tenth."""
    import torch
    import zuko

    torch.manual_seed(seed)
    inputs, outputs = torch.tensor(x).float(), torch.tensor(y).float()
    held, fit = torch.randperm(len(x)).tensor_split([len(x) // 10])
    model = zuko.flows.NSF(y.shape[1], x.shape[1], transforms=3, hidden_features=(64, 64))
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    best, best_step, weights = np.inf, 0, None
    for step in range(8000):
        rows = fit[torch.randint(len(fit), (128,))]
        optimiser.zero_grad()
        (-model(inputs[rows]).log_prob(outputs[rows]).mean()).backward()
        optimiser.step()
        if step % 25 == 0:
            with torch.no_grad():
                loss = -model(inputs[held]).log_prob(outputs[held]).mean().item()
            if loss < best:
                best, best_step, weights = loss, step, copy.deepcopy(model.state_dict())
            if step > best_step + 600:
                break
    model.load_state_dict(weights)
    return lambda query, n: model(torch.tensor(query).float()).sample((n,)).numpy().transpose(1, 0, 2)


def botorch(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """The default `SingleTaskGP` for each output, on inputs from 0 to 1 and at most 1,000 rows."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    rng, low, span = np.random.default_rng(seed), x.min(0), np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    order, models = rng.permutation(len(x)), []
    for own in y.T:
        rows = order[~np.isnan(own[order])][:1000]
        models.append(model := SingleTaskGP(torch.tensor((x[rows] - low) / span), torch.tensor(own[rows, None])))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))

    @torch.no_grad()
    def sample(query: np.ndarray, n: int) -> np.ndarray:
        answers = [model.posterior(torch.tensor((query - low) / span), observation_noise=True) for model in models]
        return np.stack([rng.normal(own.mean, own.variance.sqrt(), (len(query), n)) for own in answers], -1)

    return sample


def catboost(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """Five folds with early stopping. Draws are out-of-fold residual vectors, scaled by a forest of their sizes."""
    from catboost import CatBoostRegressor
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.model_selection import KFold

    def boosted(fit: np.ndarray, held: np.ndarray, values: np.ndarray) -> CatBoostRegressor:
        model = CatBoostRegressor(early_stopping_rounds=50, random_seed=seed, verbose=0, allow_writing_files=False)
        return model.fit(x[fit], values[fit], eval_set=(x[held], values[held]))

    folds, left_out, rng = [], np.empty_like(y), np.random.default_rng(seed)
    for fit, held in KFold(5, shuffle=True, random_state=seed).split(x):
        folds.append([boosted(fit, held, values) for values in y.T])
        left_out[held] = np.transpose([model.predict(x[held]) for model in folds[-1]])
    sizes = ExtraTreesRegressor(min_samples_leaf=10, bootstrap=True, oob_score=True, random_state=seed)
    sizes.fit(np.c_[x, left_out], np.abs(y - left_out).squeeze())
    residuals = (y - left_out) / sizes.oob_prediction_.reshape(y.shape)

    def sample(query: np.ndarray, n: int) -> np.ndarray:
        centre = np.mean([[model.predict(query) for model in fold] for fold in folds], axis=0).T
        scale = sizes.predict(np.c_[query, centre]).reshape(centre.shape)
        return centre[:, None] + scale[:, None] * rng.choice(residuals, (len(query), n))

    return sample


def forest(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """120 extra trees with leaves of three. Draws are whole training rows that share a leaf with the query."""
    from sklearn.ensemble import ExtraTreesRegressor

    model, rng = ExtraTreesRegressor(120, min_samples_leaf=3, random_state=seed), np.random.default_rng(seed)
    leaves = model.fit(x, y.squeeze()).apply(x)
    offsets = (leaves.max() + 1) * np.arange(leaves.shape[1])  # So that no two trees share a leaf's number.
    order = np.argsort(leaves + offsets, axis=None)
    in_order, rows = (leaves + offsets).ravel()[order], order // leaves.shape[1]

    def sample(query: np.ndarray, n: int) -> np.ndarray:
        trees = rng.integers(len(offsets), size=(len(query), n))
        own = np.take_along_axis(model.apply(query) + offsets, trees, axis=1)
        return y[rows[rng.integers(in_order.searchsorted(own), in_order.searchsorted(own, "right"))]]

    return sample


def diffgbm(x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """DiffGBM at its defaults."""
    from diffgbm import DiffGBM

    model = DiffGBM(seed=seed)
    model.fit(x.astype("float32"), y.astype("float32"))
    return lambda query, n: model.sample(query.astype("float32"), n, seed=seed).transpose(1, 0, 2)


def on_logarithms(fit: Callable[..., Sampler], zero: np.ndarray, x: np.ndarray, y: np.ndarray, seed: int) -> Sampler:
    """`fit`, on the logarithm of each positive, skewed output. `zero` (outputs,) is where 0 lies once standardised."""
    logged = (np.nanmin(y, axis=0) > zero) & (np.nanmean(y**3, axis=0) > _SKEWED)
    bent = np.where(logged, np.log(np.where(logged, y - zero, 1)), y)
    sample = fit(x, bent, seed)

    def unbent(query: np.ndarray, n: int) -> np.ndarray:
        draws = sample(query, n)
        return np.where(logged, np.exp(draws * logged) + zero, draws)

    return unbent


# Method: (how to fit it, its distribution, the modules to import before the clock starts).
PEERS = {
    "BoTorch": (botorch, "botorch", ["botorch"]),
    "CatBoost": (catboost, "catboost", ["catboost", "sklearn.ensemble"]),
    "forest": (forest, "scikit-learn", ["sklearn.ensemble"]),
    "DiffGBM": (diffgbm, "diffgbm", ["diffgbm"]),
    "engression": (engression, "engression", ["engression"]),
    "flow": (flow, "zuko", ["zuko"]),
}
ASSUME_EVEN_NOISE = ("BoTorch", "CatBoost")

if __name__ == "__main__":
    for line in sys.stdin:
        method, path = line.rstrip("\n").split(" ", 1)
        fit_peer, package, modules = PEERS[method]
        task = dict(np.load(path))
        if method in ASSUME_EVEN_NOISE:
            fit_peer = partial(on_logarithms, fit_peer, task["zero"])
        with contextlib.redirect_stdout(sys.stderr):
            for module in modules:
                __import__(module)
            start = time.perf_counter()
            sampler = fit_peer(task["x"], task["y"], int(task["seed"]))
            fitted = time.perf_counter()
            draws = sampler(task["query"], int(task["n_samples"]))
        seconds = [fitted - start, time.perf_counter() - fitted]
        np.savez(path, draws=draws, seconds=seconds, version=f"{package} {version(package)}")
        print("done", flush=True)
