"""A cloud as a graph: thinning, neighbours, normals and smooth patches."""
