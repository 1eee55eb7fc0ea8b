"""Checks and times the GPU code on generated scenes: python -m bound3d_ray.gpu.check."""
