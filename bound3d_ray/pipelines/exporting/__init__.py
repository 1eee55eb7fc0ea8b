"""The kinds of `export`: files for each scene, one table of boxes, or masks for each frame."""
