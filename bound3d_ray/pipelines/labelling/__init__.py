"""The `label` command's work, from files to files, in steps that know nothing of Ray."""
