"""Benchmarks as they are published, with their classes and annotations."""
