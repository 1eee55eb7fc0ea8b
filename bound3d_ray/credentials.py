"""Keeps secrets out of whatever is stored or printed."""

import os
import re

_IN_URI = re.compile(
    r"(?<=://)[^\s/:@\[]*:(?!\d+/)[^\s@]+(?=@)"  # user:password@, but not host:port/path@
    r"|(?<=[?&])[\w.-]*(?:sig|signature|token|secret|credential|password|key|keyid)[\w-]*=[^\s&]+",
    re.IGNORECASE,
)
_VARIABLES = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "RAY_AUTH_TOKEN"
_SHORTEST = 12  # a shorter one, such as a test server's, may also be a word in a path


def has_credentials(text: str) -> bool:
    return "://" in text and bool(_IN_URI.search(text))


def redacted(text: str) -> str:
    for secret in (os.environ.get(name, "").strip() for name in _VARIABLES):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _IN_URI.sub("***", text) if "://" in text else text
