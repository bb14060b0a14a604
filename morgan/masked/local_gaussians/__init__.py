"""The sampler that is a mixture of local Gaussians, whose conditionals are exact for any known cells."""
