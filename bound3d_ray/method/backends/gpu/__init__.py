"""The twins of the hot loops, in PyTorch and Triton."""
