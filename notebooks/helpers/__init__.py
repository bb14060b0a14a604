"""What the notebooks share: their checkpoints, experiments, plots and results tables."""
