"""The Gaussian process sampler, which draws numeric targets given every input."""
