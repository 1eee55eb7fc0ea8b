"""One file for each command, which reads as its run, and what they share."""
