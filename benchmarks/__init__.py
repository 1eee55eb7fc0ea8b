"""Reproduces the figures in docs/. BOUND3D_DATA names the folder of real scans."""
