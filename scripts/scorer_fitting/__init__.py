"""The parts of scripts/fit_scorer.py."""
