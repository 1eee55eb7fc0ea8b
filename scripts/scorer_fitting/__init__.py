"""Fits the scorer to annotated rooms: `python -m scripts.scorer_fitting`. See docs/method.md."""
