"""The hot loops of propagation, in Numba."""
