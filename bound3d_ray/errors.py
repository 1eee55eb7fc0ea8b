"""The kinds of failure that users can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file or array cannot be used. It fails its scene, and the others go on."""


class UsageError(ValueError):
    """The command or its configuration is wrong, so no work starts."""


class TrainingError(RuntimeError):
    """Training stopped before its last step. Its checkpoint is kept."""


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Adds the file to the errors of functions that see only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
