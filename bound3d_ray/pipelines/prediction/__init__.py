"""What `predict` labels scans with: a network, or a label store's class model."""
