"""Tools for a machine with a GPU. The kernels are in `method/backends/gpu`."""
