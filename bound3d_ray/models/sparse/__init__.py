"""Sparse convolution and its engines."""
