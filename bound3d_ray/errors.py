"""The kinds of failure that users can mend."""

from collections.abc import Iterator
from contextlib import contextmanager

from bound3d_ray.credentials import has_credentials, redacted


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


def refuse_credentials(text: str) -> None:
    if has_credentials(text):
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
