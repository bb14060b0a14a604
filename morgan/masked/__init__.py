"""`MaskedMORGAN`. The book's architecture page explains how these parts fit together.

| Idea | Where |
|---|---|
| The estimator, and the order of fitting | `model`, `fitting` |
| 1. Three samplers with one interface | `sampler`; `generators/`, `local_gaussians/`, `gaussian_process/` |
| 2. One cross-validation, for each kind of question | `cross_validation`, `roles` |
| 3. One pool, with weights by stacking | `pooling` |
| 4. One calibration | `calibration` |
| 5. Constraints | `morgan.schema`, with `censoring` for ranges and `extremes` for rare huge values |
| What generators and local Gaussians share | `principal_components`, `extrapolation` |
"""
