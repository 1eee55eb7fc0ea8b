"""Tasks and actors: the only code that imports Ray."""
