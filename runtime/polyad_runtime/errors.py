"""The faults that a user can mend. Each message names the cause and the fix."""


class PolyadError(Exception):
    """The commands print this as one message, with no traceback."""


class PromptError(PolyadError, ValueError):
    """A prompt, a seed or a variety that cannot be drawn."""


class BundleError(PolyadError):
    """A bundle that is missing, damaged or of a newer format."""


class DeviceError(PolyadError):
    """A GPU, a vendor's library or a provider that is absent or fails."""


class WriteError(PolyadError):
    """A file that could not be written. Any earlier one is whole."""
