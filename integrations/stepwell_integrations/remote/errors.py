"""The three ways in which a call to a server fails."""

from stepwell import StepwellError


class UnavailableError(StepwellError):
    """The same call may work later. It may also have arrived already."""

    def __init__(self, message: str, retry_after: float = 0, status: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.status = status


class RefusedError(StepwellError):
    """The server will not take this call, though it may take others."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class BarredError(StepwellError):
    """The server will take nothing until someone corrects the address or the token."""
