"""The formats that are read or written, and how scans and their truth are found among files."""
