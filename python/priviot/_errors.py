import json
import re

# The flags whose names Python reserves or pairs with one.
KEYWORDS = {"from": "start", "to": "end"}


def _with_keywords(message: str) -> str:
    """Messages name the command's flags. Those between backticks belong to a command to run."""
    prose = re.sub(r"`[^`]*`", "", message)
    found = dict.fromkeys(re.findall(r"(?<![\w\"-])--([a-z][a-z0-9-]*)", prose))
    keywords = {**KEYWORDS, "home": "folder"}
    spelt = [f"--{flag} is {keywords.get(flag, flag.replace('-', '_'))}=" for flag in found]
    return f"{message} (in Python, {', '.join(spelt)})" if spelt else message


class PriviotError(Exception):
    """`code` is the one that the HTTP API uses, `cause` says what is wrong, and `hint` what to do."""

    def __init__(self, code: str, cause: str, hint: str) -> None:
        super().__init__(code, cause, hint)
        self.code, self.cause, self.hint = code, cause, hint

    def __str__(self) -> str:
        return _with_keywords(f"{self.cause}\nhint: {self.hint}")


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
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{_with_keywords(self.message)} [{self.code}]"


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


def from_json(text: str) -> PriviotError:
    error = json.loads(text)
    return _TYPES.get(error["code"], PriviotError)(**error)
