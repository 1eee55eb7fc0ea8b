"""The two kinds of failure that users can mend."""


class InputError(ValueError):
    """A file or array cannot be used. It fails its scene, and the others go on."""


class UsageError(ValueError):
    """The command or its configuration is wrong, so no work starts."""
