"""What every model shares: the estimator, noise, summaries, confidence and saving.

It builds on `schema`, and imports neither a model nor TensorFlow.
"""
