"""`MaskedMORGAN`: a generator that is told which columns are known. It builds on `core` and `training`.

Where to find each idea of chapter 9:

| Idea | File |
|---|---|
| The estimator, and the order of fitting | `model`, `fitting` |
| The generator: gates, bins, heads and the mixing of noise | `generator`, with its sizes in `layout` |
| Random masks | `questions` |
| The energy score and the log score | `scoring` |
| The WGAN-GP critic | `critic` |
| One update of both networks | `step` |
| Rates, warm-up, Muon, stopping, and every other choice of training | `recipe` |
| One member, stopped on its held-out rows | `member` |
| One compiled step for many small tables | `padding` |
| The pilots' race | `workshop` |
| Pooling the members' draws | `drawing`, `committee` |
| Stretching or narrowing them until their intervals hold | `calibration` |
| Widening them away from the data | `distance` |
| A smooth surface for tables with almost no noise, and when it is used | `surface`, `smoothness` |
| Replicates, and which members answer a row | `roles` |
| Rules for values far beyond the rest | `extremes` |
| Ranges in training, and in queries | `filling`, and `core.conditioning` |
| Exact relations | `tables.relations`, kept by `tables.balancing` |

And of chapter 12:

| Idea | File |
|---|---|
| Principal components | `codes`, and `view` for a generator with many outputs |
| Fitting the patches, and drawing from them | `patches`, `patchwork` |
| Choosing between patches and generators | `contest`, whose winners make an `ensemble` |
"""
