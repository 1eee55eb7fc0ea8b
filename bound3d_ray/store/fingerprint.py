"""A short name for all that a result follows from."""

import hashlib
import json
from dataclasses import fields
from typing import Any


def fingerprint(*parts: object) -> str:
    """A digest of plain values, tuples and dataclasses."""
    # Stored checkpoints hold fingerprints, so the leading 1 has to stay.
    text = json.dumps([1, *parts], default=_members, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _members(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
