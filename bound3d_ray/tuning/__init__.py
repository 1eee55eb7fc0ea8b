"""The `tune` command: search spaces, trials and their scores."""
