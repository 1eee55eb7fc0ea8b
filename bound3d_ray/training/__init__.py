"""All of training: its inputs, loss, loop (worker.py) and rounds, and whole-scene inference."""
