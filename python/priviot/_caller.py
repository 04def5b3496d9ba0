"""What the parts of `Home` share."""

import json
import os
from typing import Any, Literal

from priviot import _native
from priviot._convert import LAUNCHER, Path, encode, expanded, given

Engine = Literal["local", "enclave", "insecure-simulator"]


def passphrase_or_usual(passphrase: str | None) -> str | None:
    return passphrase or os.environ.get("PRIVIOT_PASSPHRASE") or None


def owner(folder: Path | None = None, passphrase: str | None = None, engine: Engine | None = None) -> _native.Owner:
    """Of the home that the command would use. Nothing is opened yet."""
    folder = folder or os.environ.get("PRIVIOT_HOME")
    # A notebook may change its working directory.
    folder = os.path.abspath(expanded(folder)) if folder else None
    return _native.Owner(folder, passphrase_or_usual(passphrase), encode(engine), LAUNCHER)


class Caller:
    def __init__(self, native: _native.Owner) -> None:
        self._native = native

    def _ask(self, operation: str, request: object, *, yes: bool = False) -> Any:
        return json.loads(self._native.perform(operation, encode(given(request)), yes is True))
