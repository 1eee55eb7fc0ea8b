"""Which object each labelled point belongs to."""
