"""Frames cross to the compiled part, and back, as Parquet."""

import os
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, Literal, get_args

from priviot._convert import expanded, listed
from priviot._errors import InputError, PriviotError, UsageError
from priviot._keywords import Reading

Library = Literal["pandas", "polars", "arrow"]


def _key(name: object) -> str:
    return str(name).strip().lower()


def _from_pandas(frame: Any, wanted: Collection[str] | None) -> Any:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    index = frame.index
    # An index with no name would be dropped as mere row numbers.
    if index.name is None and getattr(index.dtype, "kind", None) == "M" and "time" not in frame.columns:
        frame = frame.rename_axis("time")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    if wanted is not None and any(kept := [_key(name) in wanted for name in frame.columns]):
        frame = frame.loc[:, kept].copy()
    for name, kind in frame.dtypes.items():
        # Arrow would keep these as records and counts, which mean nothing outside pandas.
        if str(kind).startswith("period"):
            frame[name] = frame[name].dt.start_time
        elif str(kind) == "category" and str(kind.categories.dtype).startswith(("interval", "period")):
            frame[name] = frame[name].cat.rename_categories(str)
    return frame


def _to_arrow(frame: Any, wanted: Collection[str] | None) -> Any:
    import pyarrow

    pandas = sys.modules.get("pandas")
    try:
        is_pandas = pandas and isinstance(frame, pandas.DataFrame | pandas.Series)
        table = pyarrow.table(_from_pandas(frame, wanted) if is_pandas else frame)
    except (pyarrow.ArrowException, TypeError, ValueError) as error:
        cause = f"this {type(frame).__name__} is no table: {'; '.join(map(str, error.args))}"
        hint = "pass a path or a frame, with a name and one type of value for each column"
        raise InputError("bad_input", cause, hint) from error
    if wanted is not None:
        table = table.select([place for place, name in enumerate(table.column_names) if _key(name) in wanted] or [0])
    for place, field in enumerate(table.schema):
        if pyarrow.types.is_duration(field.type):
            seconds = _seconds(table.column(place))
            table = table.set_column(place, field.name, seconds)
        elif pyarrow.types.is_float16(field.type):
            table = table.set_column(place, field.name, table.column(place).cast("float32"))
    return table


def _seconds(durations: Any) -> Any:
    import pyarrow.compute

    per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[durations.type.unit]
    return pyarrow.compute.divide(durations.cast("int64").cast("float64", safe=False), per_second)


def _categories(table: Any, reading: Reading) -> list[str]:
    """The columns that the frame itself calls categories, unless a keyword says otherwise."""
    from pyarrow import types

    given: dict[str, object] = {**reading}
    lists = [given.get(keyword) or () for keyword in ("number", "bool", "text", "time_column")]
    settled = {_key(name) for names in listed(lists) for name in [names, *names.split(",")]}
    coded = (field for field in table.schema if types.is_dictionary(field.type) and _key(field.name) not in settled)
    labelled = (field for field in coded if not types.is_boolean(field.type.value_type))
    return [] if given.get("names") else [field.name for field in labelled if not types.is_temporal(field.type.value_type)]


@contextmanager
def as_file(table: object, reading: Reading, only: Collection[str] | None = None) -> Iterator[tuple[str, list[str]]]:
    """A path as it is, or a frame as Parquet, with its categories. On Linux that file exists only in memory."""
    if isinstance(table, str | os.PathLike):
        yield expanded(table), []
        return
    import pyarrow.parquet

    arrow = _to_arrow(table, None if only is None else {_key(name) for name in only})
    with (
        os.fdopen(os.memfd_create("frame"), "wb") if sys.platform == "linux" else tempfile.TemporaryFile() as file,
        tempfile.TemporaryDirectory() as folder,
    ):
        pyarrow.parquet.write_table(arrow, file, compression="none")
        file.flush()
        # The link only gives the import a name.
        link = os.path.join(folder, "frame")
        os.symlink(f"/dev/fd/{file.fileno()}", link)
        try:
            yield link, _categories(arrow, reading)
        except PriviotError as error:
            cause = error.cause.replace(f"{link}, line", "the frame, row").replace(link, "the frame")
            raise type(error)(error.code, cause, error.hint) from None


def check_library(library: Library) -> None:
    if library not in get_args(Library):
        raise UsageError("usage", f"there is no library {library!r}", "choose pandas, polars or arrow")


def _read(parquet: bytes) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(parquet)).read()


def _of_library(table: Any, library: Library) -> Any:
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if library == "pandas" else table


def as_frame(parquet: bytes, library: Library) -> Any:
    return _of_library(_read(parquet), library)


def as_answer(parquet: bytes, types: list[str], timezone: str, library: Library) -> Any:
    """With the types of SQL that the file holds as text, as seconds or in UTC."""
    import pyarrow.compute

    table = _read(parquet)
    times = {
        "timestamp with time zone": pyarrow.timestamp("us", timezone),
        "timestamp without time zone": pyarrow.timestamp("us"),
        "date": pyarrow.date32(),
    }
    for place, kind in enumerate(types):
        column = table.column(place)
        if kind in times:
            column = column.cast(times[kind])
        elif kind == "interval":
            microseconds = pyarrow.compute.round(pyarrow.compute.multiply(column, 1e6))
            column = microseconds.cast("int64", safe=False).cast(pyarrow.duration("us"))
        table = table.set_column(place, table.column_names[place], column)
    return _of_library(table, library)
