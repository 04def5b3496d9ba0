"""Random queries. Each has one right answer: a LIMIT or a window follows an order with no ties that matter."""

from dataclasses import dataclass
from enum import Enum, auto
from random import Random

from answers import ROUNDED
from expressions import INEQUALITIES, Expressions
from streams import LANDMARKS, STREAMS, ZONES


class Reads(Enum):
    GROUPS = auto()
    # An oblivious job refuses these.
    MEASURED_GROUPS = auto()
    # These are decrypted at home.
    ROWS = auto()
    # So are these, and only the local engine takes them.
    AGGREGATED_ROWS = auto()
    # The planner may choose, so these run on the local engine alone.
    ROWS_OR_GROUPS = auto()


@dataclass(frozen=True)
class Query:
    shape: str
    zone: str
    sql: str
    reads: Reads
    ordered: bool


def named(prefix, expressions):
    return {f"{prefix}{place}": expression for place, expression in enumerate(expressions, 1)}


def listed(columns):
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())


class Statements(Expressions):
    """A shape is a method that returns a query, and the columns that tell its rows apart."""

    def __init__(self, random, stream, other):
        super().__init__(random, stream)
        self.other = Expressions(random, other)

    def source(self, of=None):
        of = of or self
        return f"FROM {of.stream.name}" + self.maybe(f" WHERE {of.condition()}", 0.6)

    def few_rows(self, of=None):
        of = of or self
        return f"FROM {of.stream.name} WHERE {of.few_days()}" + self.maybe(f" AND {of.condition(1)}", 0.3)

    def aggregates(self):
        exact = self.several(self.aggregate, 0, 2)
        return named("v", exact) | named(ROUNDED, self.several(self.rounded_aggregate, 0 if exact else 1, 2))

    def grouping(self, keys, values, of=None):
        keys = named("k", keys)
        terms = [self.pick(name, str(place), key) for place, (name, key) in enumerate(keys.items(), 1)]
        return f"SELECT {listed(keys | values)} {self.source(of)} GROUP BY {', '.join(terms)}"

    def counted(self, *keys, of=None):
        return self.grouping(keys, {"v": (of or self).number_aggregate()}, of)

    def sorting(self, columns):
        order = ", ".join(column + self.direction() for column in columns)
        limit = f" LIMIT {self.pick(1, 5, 20, 100)}{self.maybe(f' OFFSET {self.pick(1, 3)}', 0.2)}"
        return f" ORDER BY {order}{self.maybe(limit)}"

    def totals(self):
        return f"SELECT {listed(self.aggregates())} {self.source()}", []

    def groups(self):
        keys, values = self.several(self.key, 1, self.pick(1, 2, 3)), self.aggregates()
        having = self.maybe(f" HAVING {self.number_aggregate()} {self.pick('>', '>=', '<>')} {self.constant()}", 0.25)
        leading = ["v1"] if "v1" in values and self.random.random() < 0.4 else []
        return self.grouping(keys, values) + having, [*leading, *named("k", keys)]

    def measured_groups(self):
        keys = [self.measured_key(), *self.several(self.key, 0, 1)]
        return self.grouping(keys, self.aggregates()), list(named("k", keys))

    def groups_of_groups(self):
        inner = self.counted(self.key(), self.period())
        values = f"{self.pick('sum', 'min', 'max', 'count')}(v) AS v1, {self.pick('avg', 'stddev')}(v) AS {ROUNDED}"
        rest = self.maybe(f" WHERE v {self.pick(*INEQUALITIES)} 3", 0.3) + " GROUP BY k1"
        return self.pick(
            f"WITH g AS ({inner}) SELECT k1, {values} FROM g{rest}",
            f"SELECT k1, {values} FROM ({inner}) AS g{rest}",
        ), ["k1"]

    def windows_of_groups(self):
        key, period, value = self.key(), self.period(), self.number_aggregate()
        return self.pick(
            f"SELECT k1, k2, v, {self.window('v', 'k1', ['k2'])} AS w FROM ({self.counted(key, period)}) AS g",
            self.grouping([period], {"w": self.window(value, None, [period])}),
        ), []

    def joined_groups(self):
        keys = self.pick(["device"], ["site"], [self.period()], ["device", self.period()])
        names = list(named("k", keys))
        join = self.pick("JOIN", "LEFT JOIN", "FULL JOIN")
        match = self.pick(f"USING ({', '.join(names)})", "ON " + " AND ".join(f"a.{name} = b.{name}" for name in names))
        columns = named("c", [f"{side}.{name}" for side in "ab" for name in [*names, "v"]] + ["a.v - b.v"])
        sides = f"WITH a AS ({self.counted(*keys)}), b AS ({self.counted(*keys, of=self.other)})"
        return f"{sides} SELECT {listed(columns)} FROM a {join} b {match}", list(columns)

    def united_groups(self):
        key = self.pick("device", "site", self.period)
        return f"{self.counted(key)} UNION {self.maybe('ALL ')}{self.counted(key, of=self.other)}", ["k1", "v"]

    def groups_with_subquery(self):
        key = self.pick("device", "site", self.period)
        tables = f"WITH a AS ({self.counted(key)}), b AS ({self.counted(key, of=self.other)})"
        return self.pick(
            f"{tables} SELECT k1, v FROM a WHERE k1 {self.maybe('NOT ', 0.3)}IN (SELECT k1 FROM b)",
            f"{tables} SELECT k1, v FROM a WHERE {self.maybe('NOT ')}EXISTS (SELECT 1 FROM b WHERE b.k1 = a.k1 AND b.v < a.v)",
            f"{tables} SELECT k1, v, (SELECT max(b.v) FROM b WHERE b.k1 <= a.k1) AS w FROM a",
            f"SELECT k1, v - (SELECT {self.other.number_aggregate()} {self.source(self.other)}) AS v FROM ({self.counted(key)}) AS a",
        ), ["k1"]

    def series(self):
        start, unit = f"timestamptz '{self.pick(*LANDMARKS):%Y-%m}-01'", self.pick("hour", "day", "month")
        span = {"hour": "10 days", "day": "1 month", "month": "6 months"}[unit]
        series, key = self.pick(
            (f"{start}, {start} + interval '{span}', interval '1 {unit}'", f"date_trunc('{unit}', time)"),
            (f"0, 23{self.maybe(', 2')}", "extract(hour FROM time)"),
        )
        groups = f"({self.counted(key)}) AS g"
        return f"SELECT s.k, g.v FROM generate_series({series}) AS s(k) LEFT JOIN {groups} ON g.k1 = s.k", ["k"]

    def rows(self):
        values = named("v", self.several(self.scalar, 1, 3)) | named(ROUNDED, self.several(self.rounded_number, 0, 2))
        return f"SELECT time, device, {listed(values)} {self.few_rows()}", [*self.pick([], ["v1"]), "time", "device"]

    def windows_of_rows(self):
        value = self.number(1)
        recent = f"PARTITION BY device ORDER BY time RANGE BETWEEN interval '{self.pick(1, 6)} hours' PRECEDING AND CURRENT ROW"
        column = self.pick(
            f"{self.window(value, 'device', ['time'])} AS w",
            f"{self.window(value, self.pick(None, self.text_column), ['time', 'device'])} AS w",
            f"{self.window(value, self.stream.flag, ['device', 'time'])} AS w",
            self.pick(
                f"avg({value}) OVER ({recent}) AS {ROUNDED}",
                "time - lag(time) OVER (PARTITION BY device ORDER BY time) AS w",
            ),
        )
        return f"SELECT time, device, {column} {self.few_rows()}", ["time", "device"]

    def rows_with_subquery(self):
        field, others = self.field(), self.source(self.other)
        test = self.pick(
            f"{field} {self.pick(*INEQUALITIES)} (SELECT {self.pick('min', 'max')}({self.other.field()}) / 2 {others})",
            f"device {self.maybe('NOT ')}IN (SELECT device {others} GROUP BY device HAVING count(*) > 50)",
        )
        return f"SELECT time, device, {field} {self.few_rows()} AND {test}", ["time", "device"]

    def aggregated_windows(self):
        rows = f"SELECT {self.key()} AS k, {self.window(self.field(), 'device', ['time'])} AS w {self.few_rows()}"
        return f"SELECT k, {self.pick('sum', 'min', 'max', 'count')}(w) AS v FROM ({rows}) AS r GROUP BY k", ["k"]

    def aggregated_joins(self):
        left, right = (f"(SELECT time, device, {of.number(1)} AS x FROM {of.stream.name})" for of in [self, self.other])
        match = self.pick("a.time = b.time", "a.device = b.device AND date_trunc('hour', a.time) = date_trunc('hour', b.time)")
        tables = f"{left} AS a {self.pick('JOIN', 'LEFT JOIN')} {right} AS b ON {match}"
        return f"SELECT a.device AS k, count(*) AS n, sum(a.x - b.x) AS v FROM {tables} GROUP BY 1", ["k"]

    def distinct(self):
        keys = named("k", self.several(self.key, 1, 2))
        return f"SELECT DISTINCT {listed(keys)} {self.source()}", list(keys)

    def distinct_on(self):
        key = self.pick("device", self.text_column, self.period)
        order = f"{key}, {self.maybe(f'{self.field()}{self.direction()}, ')}time{self.direction()}, device"
        return f"SELECT DISTINCT ON ({key}) {key} AS k, time, {self.number()} AS v {self.source()} ORDER BY {order}", []

    def groups_of_derived_rows(self):
        rows = f"SELECT {self.key()} AS k, {self.number()} AS x {self.source()}"
        values = f"count(x) AS n, {self.pick('sum', 'min', 'max')}(x) AS v"
        return f"SELECT k, {values} FROM ({rows}) AS r{self.maybe(f' WHERE x > {self.constant()}')} GROUP BY k", ["k"]


# Each shape's weight, and what it reads.
SHAPES = {
    Statements.totals: (12, Reads.GROUPS),
    Statements.groups: (36, Reads.GROUPS),
    Statements.groups_of_groups: (4, Reads.GROUPS),
    Statements.windows_of_groups: (5, Reads.GROUPS),
    Statements.joined_groups: (5, Reads.GROUPS),
    Statements.united_groups: (2, Reads.GROUPS),
    Statements.groups_with_subquery: (3, Reads.GROUPS),
    Statements.series: (2, Reads.GROUPS),
    Statements.measured_groups: (4, Reads.MEASURED_GROUPS),
    Statements.rows: (11, Reads.ROWS),
    Statements.windows_of_rows: (4, Reads.ROWS),
    Statements.rows_with_subquery: (2, Reads.ROWS),
    Statements.aggregated_windows: (2, Reads.AGGREGATED_ROWS),
    Statements.aggregated_joins: (2, Reads.AGGREGATED_ROWS),
    Statements.distinct: (2, Reads.ROWS_OR_GROUPS),
    Statements.distinct_on: (2, Reads.ROWS_OR_GROUPS),
    Statements.groups_of_derived_rows: (2, Reads.ROWS_OR_GROUPS),
}


def generate(seed):
    random = Random(seed)
    statements = Statements(random, *random.sample(STREAMS, 2))
    [shape] = random.choices(list(SHAPES), [weight for weight, _ in SHAPES.values()])
    sql, order = shape(statements)
    ordered = bool(order) and random.random() < 0.6
    if ordered:
        sql += statements.sorting(order)
    return Query(shape.__name__, random.choice(ZONES), sql, SHAPES[shape][1], ordered)
