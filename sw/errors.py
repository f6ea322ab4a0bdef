"""Errors that the user can act on. The command line prints them without a traceback."""


class SystemorphError(Exception):
    """Base class. The message names the cause and, where there is one, the cure."""

    exit_status = 2


class InputError(SystemorphError):
    """A source, binary, option or file that cannot be used."""


class ToolError(SystemorphError):
    """An external tool is missing, too old, or failed."""


class GuestError(SystemorphError):
    """The guest program faulted where a complete run was needed."""

    exit_status = 1
