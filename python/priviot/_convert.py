"""Python's values on their way to the compiled part, and back."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from priviot._errors import UsageError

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
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except ValueError as error:
        raise UsageError("usage", "an argument is not a finite number", "leave it out, or give a number") from error


def expanded(path: Path) -> str:
    return os.path.expanduser(path)


def listed(values: object) -> list[str]:
    """One value or several, each as text. A mapping gives NAME=VALUE."""
    if values is None or values is False:
        return []
    if isinstance(values, str | int | float):
        return [str(values)]
    if isinstance(values, Mapping):
        return [f"{name}={text}" for name, value in values.items() for text in listed(value)]
    if isinstance(values, Iterable) and not isinstance(values, bytes):
        return [text for value in values for text in listed(value)]
    return listed(_plain(values))


def single(keyword: str, value: object) -> str | None:
    """One value as text, such as a column's name that pandas holds as a number."""
    texts = listed(value)
    if len(texts) > 1:
        raise UsageError("usage", f"{keyword}= has {len(texts)} values", "give one")
    return texts[0] if texts else None


def separated(values: object) -> list[str]:
    """The same, where one value may list several with commas."""
    return [part for text in listed(values) for part in text.split(",")]


def path_or_none(path: Path | None) -> str | None:
    return expanded(path) if path else None


def text_or_none(value: object) -> str | None:
    return None if value is None else str(value)


def given(request: Any) -> Any:
    """Without the keywords that are None, which then have their defaults."""
    if isinstance(request, dict):
        return {name: given(value) for name, value in request.items() if value is not None}
    return [given(value) for value in request] if isinstance(request, list) else request
