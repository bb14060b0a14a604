"""Open a saved model of any released format. It must know every model, so it lies above them."""
