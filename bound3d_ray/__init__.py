"""Dense, pure labels for indoor scans from about one click per object."""

__version__ = "0.5.0"
