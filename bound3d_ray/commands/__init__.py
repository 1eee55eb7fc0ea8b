"""The commands' arguments. Each imports its own work, so that `--help` stays quick."""
