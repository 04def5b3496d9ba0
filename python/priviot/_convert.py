"""Python's values on their way to the compiled part, and back."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any, Literal

from priviot._errors import ResultWarning

Path = str | os.PathLike[str]
Document = dict[str, Any]
Library = Literal["pandas", "polars", "arrow"]

# -P keeps a folder named priviot in the working directory from standing in for the package.
LAUNCHER = [sys.executable, "-P", "-m", "priviot"]


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be an argument")


def encode(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def warn(found: Iterable[Document | str]) -> None:
    for warning in found:
        warnings.warn(warning if isinstance(warning, str) else f"{warning['message']} [{warning['code']}]", ResultWarning, stacklevel=4)


def decode(text: str) -> Document:
    """Also raises the document's warnings."""
    document: Document = json.loads(text)
    warn(document.get("warnings", []))
    return document


@contextmanager
def as_file(table: object) -> Iterator[Path]:
    """A path as it is, or a frame as Parquet. On Linux that file exists only in memory."""
    if isinstance(table, str | os.PathLike):
        yield table
        return
    import pyarrow
    import pyarrow.parquet

    with os.fdopen(os.memfd_create("frame"), "wb") if sys.platform == "linux" else tempfile.TemporaryFile() as file:
        # An index of times with no name would be dropped as mere row numbers.
        if getattr(getattr(getattr(table, "index", None), "dtype", None), "kind", None) == "M":
            table = table.rename_axis(table.index.name or "time").reset_index()  # type: ignore[attr-defined]
        pyarrow.parquet.write_table(pyarrow.table(table), file, compression="none")
        file.flush()
        yield f"/dev/fd/{file.fileno()}"


def as_frame(parquet: bytes, library: Library) -> Any:
    import pyarrow
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(parquet)).read()
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    return {"pandas": table.to_pandas, "arrow": lambda: table}[library]()
