"""The steps of `train` before and after the training itself."""
