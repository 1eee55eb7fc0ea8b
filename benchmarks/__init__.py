"""Reproduces the figures in docs/benchmarks.md. BOUND3D_DATA names the folder of real scans."""
