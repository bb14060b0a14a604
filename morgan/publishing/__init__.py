"""`morgan reproduce`: run the notebooks and build the site. It touches no model."""
