"""The steps of `train` and `predict`, from files to files."""
