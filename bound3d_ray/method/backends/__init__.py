"""The hot loops, once for a CPU and once for tensors."""
