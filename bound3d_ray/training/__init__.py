"""Augmentation, the position-aware loss, a training step and whole-scene inference."""
