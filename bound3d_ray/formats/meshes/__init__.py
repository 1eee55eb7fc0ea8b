"""Meshes: their faces, their colours, and points on their surface."""
