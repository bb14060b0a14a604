import numpy as np
import pandas as pd
import pytest

from morgan import GPR


@pytest.mark.parametrize("shared", [False, True])
def test_quantiles_of_two_outputs_in_user_units(shared):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-2, 2, 300), "side": rng.choice(["l", "r"], 300)})
    y = np.c_[X.x + (X.side == "r"), -X.x] + 0.2 * rng.normal(size=(300, 2))
    model = GPR(shared_kernel=shared).fit(X, 100 * y)
    quantiles = model.predict_quantiles(pd.DataFrame({"x": [1.0], "side": ["r"]}), [0.05, 0.5, 0.95])
    np.testing.assert_allclose(quantiles[0], [[167, -133], [200, -100], [233, -67]], atol=10)


def test_what_gpr_cannot_do():
    x = np.arange(12.0)[:, None]
    with pytest.raises(ValueError, match="numeric outputs only"):
        GPR().fit(x, list("ab") * 6)
    with pytest.raises(ValueError, match="'x0' has missing cells"):
        GPR().fit(np.where(x == 3, np.nan, x), x[:, 0])
