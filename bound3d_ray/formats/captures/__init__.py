"""Posed RGB-D frames: one module for each layout, and what they share."""
