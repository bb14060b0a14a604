"""`MaskedMORGAN`: a generator that is told which columns are known. It builds on `core` and `training`."""
