"""What lies where in a run, on any file system."""
