"""What every model shares: the estimator, noise, summaries, confidence and saving.

It builds on `tables`, and imports neither a model nor TensorFlow.
"""
