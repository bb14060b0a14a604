"""`MORGAN` and `GPR`, the models of the paper. They build on `core` and `training`."""
