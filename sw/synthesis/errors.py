class UnmappableError(Exception):
    """A body cannot run on the array. The message is the reason that the report gives."""


class TooLargeError(UnmappableError):
    """A body needs more of something than the array has; a smaller one may fit."""

    def __init__(self, what: str, needed: int, available: int) -> None:
        super().__init__(f"needs {needed} {what}, and the array has {available}")
        self.share = available / needed
