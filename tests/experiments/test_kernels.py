import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from morgan.experiments import kernels
from morgan.experiments.kernels import Kernel

RNG = np.random.default_rng(0)
PLACES, VALUES, LENGTHS = RNG.random((30, 3)), RNG.normal(size=(30, 2)), np.array([0.3, 1.0, 2.0])


def test_the_likelihood_is_scikit_learns_and_the_gradient_is_its_slope():
    def loss(logs):
        return Kernel(np.exp(logs[0]), np.exp(logs[1:-1]), np.exp(logs[-1])).negative_log_likelihood(PLACES, VALUES)

    theirs = ConstantKernel(1.5) * Matern(LENGTHS, nu=2.5) + WhiteKernel(0.1)
    likelihood = GaussianProcessRegressor(theirs, optimizer=None).fit(PLACES, VALUES).log_marginal_likelihood_value_
    value, gradient = loss(theirs.theta)
    assert value == pytest.approx(-likelihood / 2 - 15 * np.log(2 * np.pi))
    np.testing.assert_allclose(gradient, approx_fprime(theirs.theta, lambda logs: loss(logs)[0], 1e-6), rtol=1e-3)


def test_a_left_out_error_is_that_of_a_fit_to_the_other_rows():
    kernel = Kernel(1.5, LENGTHS, 0.1)
    root = kernel.root(PLACES[1:])
    guess = kernel.between(PLACES[:1], PLACES[1:]) @ np.linalg.solve(root @ root.T, VALUES[1:])
    np.testing.assert_allclose(kernels.left_out_errors(kernel.root(PLACES), VALUES)[:1], VALUES[:1] - guess)
