import inspect
import json
import os
import warnings


class PriviotError(Exception):
    """`code` is the one that the HTTP API uses, `cause` says what is wrong, and `hint` what to do."""

    def __init__(self, code: str, cause: str, hint: str) -> None:
        super().__init__(code, cause, hint)
        self.code = code
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause}\nhint: {self.hint}"


class UsageError(PriviotError, ValueError):
    """Arguments that make no sense."""


class InputError(PriviotError, ValueError):
    """A file or a value that is unreadable, ambiguous, too large, or from a later version."""


class NotFoundError(PriviotError, LookupError):
    """No such home, stream, field, device or job."""


class ConflictError(PriviotError):
    """It exists already, or someone else came first."""


class DeniedError(PriviotError):
    """A wrong passphrase or token, or a role that may not do this."""


class UnavailableError(PriviotError):
    """The server, a worker or the disk failed. It may work later."""


class NoResultError(PriviotError):
    """The rows do not support the task, or a job ended with no result."""


class TamperedError(PriviotError):
    """The cloud altered, withheld or rolled back something."""


class TrustError(PriviotError):
    """Evidence or a certificate was refused, so no key was released."""


class ResultWarning(UserWarning):
    """A doubt about a result that still stands. `code` names its kind."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


_TYPES = {
    code: kind
    for kind, codes in {
        UsageError: "usage",
        InputError: "bad_input ambiguous limit newer_format",
        NotFoundError: "not_found",
        ConflictError: "already_exists conflict",
        DeniedError: "denied",
        UnavailableError: "unavailable io",
        NoResultError: "no_result",
        TamperedError: "tampered withheld rollback",
        TrustError: "trust_refused",
    }.items()
    for code in codes.split()
}


def of_code(code_as_json: str, cause: str, hint: str) -> PriviotError:
    code = json.loads(code_as_json)
    return _TYPES.get(code, PriviotError)(code, cause, hint)


def warn(code: str, message: str) -> None:
    """Points at the line that called into the package."""
    frame = inspect.currentframe()
    level = 1
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame = frame.f_back
        level += 1
    warnings.warn(ResultWarning(code, message), stacklevel=level)
