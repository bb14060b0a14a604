"""TensorFlow: the one driver, the one gradient penalty and the optimisers. It knows nothing of tables or models."""
