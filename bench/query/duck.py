"""The peer: DuckDB in this process, on plaintext Parquet that is laid out as serves it best."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import duckdb
from measure import once

FIELDS = ["x1", "x2", "y"]
AGGREGATES = ", ".join(f"{name}({field}) AS {name}_{field}" for field in FIELDS for name in ["avg", "min", "max"])
FETCHES: dict[str, Callable[[Any, str], object]] = {
    "Arrow": lambda connection, sql: connection.sql(sql).to_arrow_table(),
    "NumPy": lambda connection, sql: connection.execute(sql).fetchnumpy(),
}
COMPRESSIONS = ["uncompressed", "snappy"]


@dataclass(frozen=True)
class TimeForm:
    name: str
    # The stored column, made from the exported one.
    stored: str
    day: str
    # The day's start in Unix seconds. Only the check of the answers needs it.
    seconds: str


TIME_FORMS = [
    TimeForm("timestamptz, date_trunc", "time::timestamptz", "date_trunc('day', time)", "epoch(day)"),
    TimeForm("timestamp, date_trunc", "time::timestamp", "date_trunc('day', time)", "epoch(day)"),
    TimeForm("timestamp, cast to date", "time::timestamp", "time::date", "epoch(day)"),
    TimeForm("64-bit seconds", "epoch(time)::bigint", "time // 86400", "day * 86400"),
    TimeForm("32-bit seconds", "epoch(time)::integer", "time // 86400", "day * 86400"),
]


def connect(threads: int) -> Any:
    connection = duckdb.connect(config={"threads": threads})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    return connection


@dataclass
class Peer:
    connection: Any
    path: Path
    form: TimeForm
    fetch: str
    setting: str

    @property
    def sql(self) -> str:
        return f"SELECT device, {self.form.day} AS day, {AGGREGATES} FROM '{self.path}' GROUP BY 1, 2"

    def query(self) -> object:
        return FETCHES[self.fetch](self.connection, self.sql)

    def groups(self) -> dict[tuple[str, float], list[float]]:
        rows = self.connection.execute(f"SELECT * REPLACE ({self.form.seconds} AS day) FROM ({self.sql})").fetchall()
        return {(device, float(day)): values for device, day, *values in rows}


def candidates(exported: Path) -> Iterator[Peer]:
    cores = os.cpu_count() or 1
    connections = {threads: connect(threads) for threads in {1, max(1, cores // 4), max(1, cores // 2), cores}}
    for (place, form), compression in product(enumerate(TIME_FORMS), COMPRESSIONS):
        path = exported.with_name(f"peer-{place}-{compression}.parquet")
        rows = f"SELECT {form.stored} AS time, device, {', '.join(FIELDS)} FROM '{exported}' ORDER BY device, time"
        connections[cores].execute(f"COPY ({rows}) TO '{path}' (COMPRESSION {compression})")
        for (threads, connection), fetch in product(connections.items(), FETCHES):
            setting = f"{duckdb.__version__}, {threads} threads, {form.name}, {compression}, {fetch}"
            yield Peer(connection, path, form, fetch, setting)


def fastest(exported: Path) -> Peer:
    # All files are written, and on the disk, before any is timed.
    peers = list(candidates(exported))
    os.sync()
    finalists = sorted(peers, key=lambda peer: min(once(peer.query) for _ in range(2)))[:5]
    return min(finalists, key=lambda peer: min(once(peer.query) for _ in range(7)))
