"""What a server answered, and where two answers differ."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

import psycopg

# A column whose name starts so may differ by rounding. All others must be equal.
ROUNDED = "about"
TOLERANCE = 1e-9
SHOWN_ROWS = 4
SHOWN_QUERIES = 8


@dataclass
class Answer:
    columns: list[str] = field(default_factory=list)
    rows: list[tuple] = field(default_factory=list)
    error: str | None = None

    def sorted(self):
        exact = [place for place, name in enumerate(self.columns) if not name.startswith(ROUNDED)]
        rows = sorted(self.rows, key=lambda row: [(type(row[place]).__name__, row[place]) for place in exact])
        return Answer(self.columns, rows, self.error)

    def excerpt(self, start):
        if self.error is not None:
            return f"error: {self.error}"
        rows = self.rows[start : start + SHOWN_ROWS]
        lines = ["    " + " | ".join("NULL" if value is None else str(value) for value in row) for row in rows]
        return "\n".join([f"{len(self.rows)} rows of {', '.join(self.columns)}; from row {start}:", *lines])


def plain(value):
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    if isinstance(value, Decimal | int | float) and not isinstance(value, bool):
        return float(value)
    return value


def ask(connection, zone, sql):
    connection.execute(f"SET TIME ZONE '{zone}'")
    try:
        cursor = connection.execute(sql)
        return Answer([column.name for column in cursor.description], [tuple(map(plain, row)) for row in cursor])
    except psycopg.Error as error:
        assert not connection.broken, f"the connection broke in {zone} on: {sql}"
        return Answer(error=str(error))


def same(column, ours, theirs):
    if type(ours) is not type(theirs):
        return False
    if column.startswith(ROUNDED) and isinstance(ours, float):
        return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return ours == theirs


def first_difference(ours, theirs):
    if ours.error is not None or ours.columns != theirs.columns:
        return 0
    for place, (our_row, their_row) in enumerate(zip(ours.rows, theirs.rows)):
        if not all(map(same, ours.columns, our_row, their_row)):
            return place
    return None if len(ours.rows) == len(theirs.rows) else min(len(ours.rows), len(theirs.rows))


class Differences:
    """Collects the queries that went wrong, so that a test can show the shortest."""

    def __init__(self):
        self.found = []

    def add(self, zone, sql, complaint):
        self.found.append((len(sql), f"SET TIME ZONE '{zone}';\n{sql};\n{complaint}"))

    def compare(self, zone, sql, ours, theirs, ordered=False):
        if not ordered:
            ours, theirs = ours.sorted(), theirs.sorted()
        place = first_difference(ours, theirs)
        if place is not None:
            self.add(zone, sql, f"  got {ours.excerpt(place)}\n  expected {theirs.excerpt(place)}")

    def assert_none(self):
        __tracebackhide__ = True
        if self.found:
            shortest = [text for _, text in sorted(self.found)[:SHOWN_QUERIES]]
            raise AssertionError("\n\n".join([f"{len(self.found)} queries differ. The shortest:", *shortest]))
