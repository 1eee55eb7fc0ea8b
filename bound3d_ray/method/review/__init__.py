"""Judges labels and clicks without ground truth. Arrays to arrays."""
