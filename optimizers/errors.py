"""The errors that report a user's mistake. Commands print them without a traceback."""


class InputError(ValueError):
    """Base class for invalid input, as opposed to a bug."""


class ConfigError(InputError):
    """A setting, flag or argument is invalid."""


class DataError(InputError):
    """A file or series cannot be read, or cannot support the request."""


class StoreError(InputError):
    """A result store or saved model is missing, corrupt or incompatible."""
