"""Run the notebooks and publish them: `morgan reproduce` and `morgan report`."""
