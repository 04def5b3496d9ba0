"""Python's values on their way to the compiled part, and back."""

import json
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from priviot._errors import ResultWarning

Path = str | os.PathLike[str]
Document = dict[str, Any]

# -P keeps a folder named priviot in the working directory from standing in for the package.
LAUNCHER = [sys.executable, "-P", "-m", "priviot"]


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be an argument")


def encode(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def expanded(path: Path) -> str:
    return os.path.expanduser(path)


def listed(values: object) -> list[str]:
    """One value or several, as the command line spells them. A mapping gives NAME=VALUE."""
    if isinstance(values, str | int | float):
        return [str(values)]
    if isinstance(values, Mapping):
        return [f"{name}={text}" for name, value in values.items() for text in listed(value)]
    if isinstance(values, Iterable) and not isinstance(values, bytes):
        return [text for value in values for text in listed(value)]
    return listed(_plain(values))


def flags(keywords: Mapping[str, object]) -> list[str]:
    """Each value shares a word with its flag, so that none can pass for a flag itself."""
    words = []
    for name, value in keywords.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={text}" for text in listed(value)]
    return words


def warn(found: Iterable[Document]) -> None:
    for warning in found:
        warnings.warn(ResultWarning(**warning), stacklevel=4)


def decode(text: str) -> Document:
    """Also raises the document's warnings."""
    document: Document = json.loads(text)
    warn(document.get("warnings", []))
    return document
