"""The kinds of failure that users can mend, in messages that hold no secret."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_IN_URI = re.compile(
    r"(?<=://)[^\s/:@\[]*:(?!\d+/)[^\s@]+(?=@)"  # user:password@, but not host:port/path@
    r"|(?<=[?&])[\w.-]*(?:sig|signature|token|secret|credential|password|key|keyid)[\w-]*=[^\s&]+",
    re.IGNORECASE,
)
_VARIABLES = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "RAY_AUTH_TOKEN"
_SHORTEST = 12  # a shorter one, such as a test server's, may also be a word in a path


def redacted(text: str) -> str:
    for secret in (os.environ.get(name, "").strip() for name in _VARIABLES):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _IN_URI.sub("***", text) if "://" in text else text


class _ReportedError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class InputError(_ReportedError, ValueError):
    """A file or array cannot be used. It fails its scene, and the others go on."""


class UsageError(_ReportedError, ValueError):
    """The command or its configuration is wrong, so no work starts."""


class RunStoppedError(_ReportedError, RuntimeError):
    """No scene can go on, through no fault of its own. What is finished is kept."""

    exit_status = 1


class AccessError(RunStoppedError):
    """The storage's address or the credentials are wrong."""

    exit_status = 2


class TrainingError(RunStoppedError):
    """Training stopped before its last step. Its checkpoint is kept."""


@dataclass(frozen=True)
class Failure:
    """What a scene's step gives in place of its result."""

    cause: str


def refuse_credentials(text: str) -> None:
    if "://" in text and _IN_URI.search(text):
        raise UsageError(
            f"{text}: credentials in a URI would be stored and logged; give them as "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use an instance role"
        )


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Adds the file to the errors of functions that see only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
