"""Runs steps in this process or on Ray; start at executor.py. It knows no command."""

import os

# Read when Ray is imported. Its note on a repeated line would put colour codes into job logs.
os.environ.setdefault("RAY_DEDUP_LOGS", "0")
