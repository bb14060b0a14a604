"""The solvers, against solutions that are known exactly."""

import numpy as np

from morgan import datasets
from morgan.datasets import flows

X = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def test_burgers_matches_the_cole_hopf_solution():
    def exact(time):
        wave = 0.9 * np.exp(-0.3 * time)
        return 2 * 0.3 * wave * np.sin(X) / (1 + wave * np.cos(X))

    solved = flows.solve_burgers(np.array([exact(0)] * 2), np.array([0.5, 2.0]), 0.3)
    np.testing.assert_allclose(solved, [exact(0.5), exact(2.0)], atol=2e-4)


def test_a_taylor_green_vortex_decays_at_its_known_rate():
    start = 2 * np.cos(X) * np.cos(X[:, None])
    np.testing.assert_allclose(flows.solve_vorticity(start[None], 3.0, 0.05)[0], start * np.exp(-0.3), atol=1e-9)


def test_vorticity_is_carried_by_the_velocity_that_it_makes():
    # The stream function is cos x + cos 2y / 4, so u = -sin 2y / 2, v = sin x, and -u·∇ω = 3/2 sin x sin 2y.
    start = np.cos(X) + np.cos(2 * X[:, None])
    rate = (flows.solve_vorticity(start[None], 1e-4, 0.0)[0] - start) / 1e-4
    np.testing.assert_allclose(rate, 1.5 * np.sin(X) * np.sin(2 * X[:, None]), atol=1e-3)


def test_the_tables_have_a_flow_in_each_row_and_conserve_its_mean():
    for table, n_columns in ((datasets.burgers(5, random_state=0), 128), (datasets.shear_layers(5), 1024)):
        assert table.shape == (5, n_columns) and table.std().max() > 0.1
        np.testing.assert_allclose(table.mean(axis=1), 0, atol=2e-3)
