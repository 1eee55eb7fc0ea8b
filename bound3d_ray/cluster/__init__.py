"""Tasks and actors: the only code that imports Ray."""

import os

# Read when Ray is imported. Its note on a repeated line would put colour codes into job logs.
os.environ.setdefault("RAY_DEDUP_LOGS", "0")
