"""The steps of `label`: its plan, the class model's sample, and each scene's work."""
