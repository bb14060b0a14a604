"""The sampler that is an ensemble of masked generators. Only `training` and what it imports need TensorFlow."""
