"""`MaskedMORGAN`: a generator that is told which columns are known. It builds on `core` and `training`.

Where to find each idea of chapter 9:

| Idea | File |
|---|---|
| The estimator | `model` |
| The generator: gates, bins, heads and the mixing of noise | `generator`, with its sizes in `layout` |
| Random masks | `questions` |
| The energy score and the log score | `scoring` |
| The WGAN-GP critic | `critic` |
| One update of both networks | `step` |
| Rates, warm-up, Muon, stopping, and every other choice of training | `recipe` |
| One member, stopped on its held-out rows | `member` |
| The pilots' race, and the ensembles | `ensemble` |
| Pooling the members' draws | `drawing` |
| Stretching them until their intervals hold | `calibration` |
| Widening them away from the data | `distance` |
| Replicates, and which members answer a row | `roles` |
| Rules for values far beyond the rest | `extremes` |
| Ranges in training, and in queries | `filling`, and `core.conditioning` |
| Exact relations | `tables.relations`, kept by `tables.balancing` |
"""
