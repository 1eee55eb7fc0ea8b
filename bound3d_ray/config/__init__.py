"""The settings beyond the method's, and how all are loaded. Only `loading.py` needs pydantic."""
