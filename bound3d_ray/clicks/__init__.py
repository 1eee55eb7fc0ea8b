"""A scene's clicks, from whatever the user gave."""
