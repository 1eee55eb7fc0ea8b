"""Clicks and boundaries to labels."""
