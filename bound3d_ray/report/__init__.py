"""The `report` and `suggest` commands; start at run.py."""
