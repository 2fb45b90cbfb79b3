"""The one error that users are expected to mend."""


class InputError(Exception):
    """Bad input or settings. The text is one line that names the cause and the mend."""
