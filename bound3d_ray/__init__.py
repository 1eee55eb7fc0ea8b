"""Dense, pure labels for indoor scans from about one click per object."""
