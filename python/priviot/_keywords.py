"""The keywords that several calls share."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, timedelta
from typing import Literal, TypedDict

from priviot._convert import Document, given, listed, separated, single, text_or_none
from priviot._errors import UsageError

Names = str | Iterable[str]
Length = str | timedelta
Moment = str | date | timedelta
Size = str | int
# Reading has a key named bool.
_Switch = bool


class Rows(TypedDict, total=False):
    """Which rows a call reads. `start` and `end` are times, or lengths such as "24h" for so long ago."""

    start: Moment | None
    end: Moment | None
    device: Names
    where: Names | None
    timezone: str | None
    walk: int | None


class Reading(TypedDict, total=False):
    """How a table is read. Each overrides a guess, as the flag of `priviot import` does."""

    device_column: str | None
    names: Names
    rename: Mapping[str, str]
    columns: Names
    missing: str | float | Iterable[str | float]
    not_missing: float | Iterable[float]
    category: Names
    number: Names
    bool: Names
    text: Names
    unit: Mapping[str, str]
    skip_bad_rows: _Switch
    time_column: str | None
    no_time_column: _Switch
    timezone: str | None
    date_order: Literal["dmy", "mdy", "ymd"]
    repeated_hour: Literal["first", "second"]
    time_unit: Literal["s", "ms", "us", "ns", "days", "packed"]
    start: str | date | None
    interval: Length | None
    input_format: Literal["text", "xlsx", "json", "senml", "parquet"]
    sheet: str | int | None
    rows_key: str | None
    long: str | None
    keep_long: _Switch
    encoding: str
    separator: str
    quoting: Literal["double", "backslash", "single", "none"]
    decimal: Literal["point", "comma"]
    skip_lines: int
    header: _Switch
    no_header: _Switch
    units_row: _Switch
    short_rows: _Switch
    keep_row_names: _Switch
    keep_totals: _Switch
    drop_totals: _Switch


def _check(keywords: Iterable[str], known: Collection[str], call: Callable[..., object]) -> None:
    for name in keywords:
        if name not in known:
            near = difflib.get_close_matches(name, [*known, *inspect.signature(call).parameters], 1)
            hint = f"did you mean {near[0]}=?" if near else f"beside its own, the call takes {', '.join(known)}"
            raise UsageError("usage", f"there is no keyword {name!r}", hint)


def chosen_rows(rows: Rows, call: Callable[..., object]) -> Document:
    _check(rows, Rows.__annotations__, call)
    chosen = {
        "from": single("start", rows.get("start")),
        "to": single("end", rows.get("end")),
        "devices": listed(rows.get("device")),
        "filters": listed(rows.get("where")),
        "timezone": text_or_none(rows.get("timezone")),
        "walk": rows.get("walk"),
    }
    return dict(given(chosen))


def _number(text: str) -> float | str:
    """The compiled part refuses what stays text."""
    try:
        return float(text)
    except ValueError:
        return text


def reading_options(reading: Reading, call: Callable[..., object]) -> Document:
    _check(reading, Reading.__annotations__, call)
    options: Document = given(dict(reading))
    for keyword in ("rename", "columns", "missing", "category", "number", "bool", "text", "unit"):
        options[keyword] = listed(options.get(keyword))
    options["names"] = separated(options.get("names"))
    options["not_missing"] = [_number(text) for text in listed(options.get("not_missing"))]
    for keyword in options.keys() & {"sheet", "start", "device_column", "time_column"}:
        options[keyword] = single(keyword, options[keyword])
    if options.get("header") is False:
        options["no_header"] = True
    return dict(given(options))
