"""The error that users can act on."""


class CordboardError(Exception):
    """Bad input or settings. The message is one line that names the cause; no traceback is shown."""
