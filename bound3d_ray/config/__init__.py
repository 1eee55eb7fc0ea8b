"""The settings beyond the method's own. Only `loading.py` needs pydantic."""
