"""Sparse convolution and the backbones, behind one call signature."""
