"""A scene's cloud and views, from whatever the user gave."""
