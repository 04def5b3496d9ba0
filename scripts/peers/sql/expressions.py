"""Random expressions over one stream, by type.

Whatever is compared, sorted, grouped by or floored is exact: both servers must find the very same value. Only the
methods named `rounded_*` make values that depend on rounding, and those go nowhere but into a result's column.
"""

from datetime import timedelta

from streams import END, LANDMARKS, START, ZONES

COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
INEQUALITIES = COMPARISONS[2:]
UNITS = ["minute", "hour", "day", "day", "week", "month", "month", "quarter", "year"]
PARTS = ["minute", "hour", "day", "dow", "isodow", "doy", "week", "month", "quarter", "year"]
STRIDES = ["15 minutes", "90 minutes", "6 hours", "1 day", "10 days"]
SHIFTS = ["30 minutes", "6 hours", "24 hours", "1 day", "1 week", "1 month", "1 day 2 hours", "1 year"]


class Expressions:
    def __init__(self, random, stream):
        self.random = random
        self.stream = stream

    def pick(self, *choices):
        """One of the choices, which is called if it is a function."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def maybe(self, text, chance=0.5):
        return text if self.random.random() < chance else ""

    def several(self, make, least, most):
        return [make() for _ in range(self.random.randint(least, most))]

    def field(self):
        return self.pick(*self.stream.numbers)

    def constant(self):
        return self.pick("0", "1", "2", "3", "10", "0.5", "2.25", "(-1)", "(-1.5)")

    def value_of(self, field):
        least, greatest = self.stream.numbers[field]
        return self.pick(str(self.random.randint(least, greatest)), str(self.random.randint(2 * least, 2 * greatest) / 2))

    def number(self, depth=2):
        if depth == 0 or self.random.random() < 0.35:
            return self.field()

        def inner():
            return self.number(depth - 1)

        return self.pick(
            lambda: f"({inner()} {self.pick('+', '-')} {self.pick(inner, self.constant)})",
            lambda: f"({inner()} * {self.constant()})",
            lambda: f"({self.field()} {self.pick('+', '-')} {self.field()} * {self.field()})",
            lambda: f"({self.pick(self.field() + ' / 4', inner() + ' / 2.0')})",
            lambda: f"({self.field()} % {self.pick('3', '2.5', '(-4)', self.field)})",
            lambda: f"mod({self.pick(*self.stream.wholes)}, {self.pick('2', '5', '0')})",
            lambda: f"(-{inner()})",
            lambda: f"{self.pick('abs', 'sign', 'floor', 'ceil', 'round', 'trunc')}({inner()})",
            lambda: f"{self.pick('coalesce', 'nullif', 'greatest', 'least')}({inner()}, {self.pick(inner, self.constant)})",
            lambda: f"CASE WHEN {self.condition(depth - 1)} THEN {inner()}{self.maybe(f' ELSE {inner()}')} END",
            lambda: self.pick(
                f"CAST({self.field()} AS integer)",
                f"{self.field()}::double precision",
                f"{self.field()}::numeric",
                f"{self.stream.flag}::int",
            ),
            lambda: self.pick(f"length({self.text(depth - 1)})", f"extract({self.pick('hour', 'dow', 'month')} FROM time)"),
        )

    def rounded_number(self):
        return self.pick(
            lambda: f"({self.field()} / {self.pick('3', '0.7', self.field, self.field)})",
            lambda: f"({self.number(1)} * 1.8 + 32)",
            lambda: f"{self.pick('sqrt', 'ln', 'log', 'sin', 'cos', 'atan', 'radians', 'degrees')}({self.number(1)})",
            lambda: self.pick(f"exp({self.field()} / 16)", f"tan({self.field()})", f"atan2({self.field()}, {self.field()})"),
            lambda: self.pick(f"power({self.field()}, {self.pick(2, 3)})", f"power(abs({self.number(1)}), 0.5)"),
            lambda: f"round({self.number(1)}, {self.pick(1, 2, -1)})",
        )

    def text_column(self):
        return self.pick(*self.stream.texts)

    def word_of(self, column):
        return f"'{self.pick(*self.stream.texts[column] * 3, 'absent')}'"

    def text(self, depth=1):
        if depth == 0 or self.random.random() < 0.4:
            return self.text_column()
        column = self.text_column()
        return self.pick(
            lambda: f"{self.pick('upper', 'lower')}({column})",
            lambda: f"({column} || '/' || {self.text_column()})",
            lambda: f"{self.pick('coalesce', 'nullif', 'greatest', 'least')}({column}, {self.word_of(column)})",
            lambda: f"CASE WHEN {self.condition(0)} THEN {column} ELSE 'other' END",
        )

    def moment(self):
        """A literal, mostly near a landmark. With no offset it is on the local clock, which may skip or repeat it."""
        anywhere = START + timedelta(days=self.random.randrange((END - START).days))
        time = self.pick(anywhere, *LANDMARKS) + timedelta(minutes=30 * self.random.randint(-24, 24))
        return time.strftime(self.pick("'%Y-%m-%d'", "'%Y-%m-%d %H:%M'", "'%Y-%m-%dT%H:%M:%SZ'", "'%Y-%m-%d %H:%M:%S+02'"))

    def shifted(self, time):
        return f"({time} {self.pick('+', '-')} interval '{self.pick(*SHIFTS)}')"

    def clock(self):
        return f"(time AT TIME ZONE '{self.pick(*ZONES)}')"

    def period(self):
        time = self.pick("time", "time", "time", "time", self.clock, lambda: self.shifted("time"))
        return self.pick(
            lambda: f"date_trunc('{self.pick(*UNITS)}', {time})",
            lambda: f"date_trunc('{self.pick(*UNITS)}', {time})",
            lambda: f"date_bin('{self.pick(*STRIDES)}', time, timestamptz {self.moment()})",
            lambda: f"extract({self.pick(*PARTS)} FROM {time})",
            lambda: f"{time}::date",
        )

    def few_days(self):
        start = self.pick(*LANDMARKS) - timedelta(days=1)
        return f"time >= '{start:%Y-%m-%d}' AND time < '{start + timedelta(days=self.random.randint(2, 4)):%Y-%m-%d}'"

    def number_test(self):
        field = self.field()
        values = sorted(self.several(lambda: self.value_of(field), 2, 4), key=float)
        return self.pick(
            lambda: f"{field} {self.pick(*COMPARISONS)} {self.value_of(field)}",
            lambda: f"{self.value_of(field)} {self.pick(*INEQUALITIES)} {field}",
            lambda: f"{field} {self.maybe('NOT ')}BETWEEN {values[0]} AND {values[-1]}",
            lambda: f"{field} {self.maybe('NOT ')}IN ({', '.join(values)}{self.maybe(', NULL', 0.15)})",
            lambda: f"{field} IS {self.maybe('NOT ')}NULL",
            lambda: f"{field} IS {self.maybe('NOT ', 0.2)}DISTINCT FROM {self.pick(values[0], self.field)}",
        )

    def text_test(self):
        column = self.text_column()
        pattern = self.pick("%a%", "%e%", "_o%", "%t_", "%r%", "e%", r"%\_%", "%o%h")
        return self.pick(
            lambda: f"{column} {self.pick('=', *COMPARISONS)} {self.word_of(column)}",
            lambda: f"{column} {self.maybe('NOT ')}IN ({self.word_of(column)}, {self.word_of(column)})",
            lambda: f"{column} {self.maybe('NOT ')}LIKE '{pattern}'",
            lambda: f"{column} IS {self.pick('NOT NULL', 'NULL', f'DISTINCT FROM {self.word_of(column)}')}",
        )

    def time_test(self):
        first, last = sorted([self.moment(), self.moment()])
        return self.pick(
            lambda: f"time {self.pick(*INEQUALITIES)} {self.moment()}",
            lambda: f"time {self.maybe('NOT ', 0.2)}BETWEEN {first} AND {last}",
            lambda: f"time {self.pick(*INEQUALITIES)} {self.shifted(f'timestamptz {self.moment()}')}",
            lambda: f"{self.shifted('time')} {self.pick(*INEQUALITIES)} {self.moment()}",
            lambda: f"time::date {self.pick(*COMPARISONS)} date '{self.pick(*LANDMARKS):%Y-%m-%d}'",
            lambda: f"extract({self.pick('hour', 'dow', 'month')} FROM time) {self.pick(*COMPARISONS)} {self.pick(1, 2, 3, 4)}",
            lambda: f"({self.few_days()})",
        )

    def condition(self, depth=2):
        if depth == 0 or self.random.random() < 0.45:
            flag = self.stream.flag + self.maybe(self.pick(" IS TRUE", " IS NOT TRUE", " = false", " IS NULL"))
            return self.pick(self.number_test, self.number_test, self.text_test, self.time_test, flag)

        def inner():
            return self.condition(depth - 1)

        return self.pick(
            lambda: f"({inner()} AND {inner()})",
            lambda: f"({inner()} OR {inner()})",
            lambda: f"NOT ({inner()})",
            lambda: f"({inner()}) IS {self.maybe('NOT ')}{self.pick('TRUE', 'FALSE')}",
            lambda: f"{self.number(depth - 1)} {self.pick(*INEQUALITIES, '<>')} {self.pick(self.field, self.constant)}",
            lambda: f"{self.text()} {self.pick(*INEQUALITIES, '<>')} {self.text_column()}",
        )

    def scalar(self):
        return self.pick(
            self.number,
            self.number,
            self.text,
            self.period,
            lambda: f"({self.condition(1)})",
            lambda: self.pick(self.clock, self.shifted("time"), "extract(epoch FROM time)"),
        )

    def key(self):
        """What an oblivious job can group by."""
        return self.pick(
            self.period,
            self.period,
            self.period,
            "device",
            self.text_column,
            self.stream.flag,
            lambda: self.pick("upper(device)", "coalesce(site, 'none')", "(site || ':' || device)", "length(device)"),
            lambda: self.pick(f"({self.condition(1)})", self.band),
        )

    def band(self):
        first, second, third = self.pick(("'low'", "'High'", "'rest'"), ("1", "2", "0"))
        column = self.stream.category
        arms = self.pick(
            lambda: f"WHEN {self.condition(0)} THEN {first} WHEN {self.condition(0)} THEN {second}",
            lambda: f"{column} WHEN {self.word_of(column)} THEN {first} WHEN {self.word_of(column)} THEN {second}",
        )
        return f"CASE {arms}{self.maybe(f' ELSE {third}')} END"

    def measured_key(self):
        """What only a job that is not oblivious can group by."""
        field = self.pick(*self.stream.doubles)
        return self.pick(field, f"floor({field})", f"round({field} / 4)", f"trunc({field} - {self.field()} / 2)")

    def filtered(self, call):
        return call + self.maybe(f" FILTER (WHERE {self.condition(1)})", 0.2)

    def number_aggregate(self):
        return self.filtered(
            self.pick(
                "count(*)",
                lambda: f"count({self.pick(self.number, self.text_column, self.stream.flag)})",
                lambda: f"sum({self.number()})",
                lambda: f"{self.pick('min', 'max')}({self.number()})",
            )
        )

    def aggregate(self):
        distinct = self.pick(self.text_column, self.text_column, self.field, "time::date")
        return self.pick(
            self.number_aggregate,
            self.number_aggregate,
            self.number_aggregate,
            lambda: f"({self.number_aggregate()} {self.pick('+', '-')} {self.number_aggregate()})",
            lambda: self.pick(f"coalesce({self.number_aggregate()}, 0)", f"round({self.number_aggregate()})"),
            lambda: self.filtered(f"count(DISTINCT {distinct})"),
            lambda: self.filtered(f"{self.pick('bool_and', 'bool_or')}({self.condition(1)})"),
            lambda: self.pick(
                self.filtered(f"{self.pick('min', 'max')}({self.pick('time', 'time', self.text_column)})"),
                self.pick("extract(epoch FROM max(time) - min(time))", "date_trunc('day', max(time))"),
            ),
            lambda: self.percentile("disc", self.pick(0, 0.25, 0.5, 0.875, 1)),
        )

    def percentile(self, kind, fraction):
        order = self.number(1) + self.maybe(" DESC", 0.15)
        return self.filtered(f"percentile_{kind}({fraction}) WITHIN GROUP (ORDER BY {order})")

    def rounded_aggregate(self):
        # These take exact values, since rounding would decide whether a variance is zero.
        spread = self.pick("stddev", "stddev_pop", "variance", "var_pop")
        paired = self.pick("corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2")
        return self.pick(
            lambda: self.filtered(f"avg({self.number()})"),
            lambda: self.filtered(f"{self.pick('avg', 'sum', 'min', 'max')}({self.rounded_number()})"),
            lambda: self.filtered(f"{spread}({self.number(1)})"),
            lambda: self.filtered(f"{paired}({self.number(1)}, {self.number(1)})"),
            lambda: self.percentile("cont", self.pick(0, 0.1, 0.5, 0.95, 1)),
            lambda: self.pick(
                f"sum({self.field()}) / {self.number_aggregate()}",
                f"{self.pick('sqrt', 'ln')}({self.number_aggregate()})",
                f"round({self.number_aggregate()}, 1)",
            ),
        )

    def direction(self):
        return self.pick("", "", " DESC") + self.pick("", "", " NULLS FIRST", " NULLS LAST")

    def window(self, value, partition, order):
        """A window function of the number `value`. No two rows of a partition may tie in `order`."""
        partition = f"PARTITION BY {partition} " if partition else ""
        by_row = f"{partition}ORDER BY {', '.join(term + self.direction() for term in order)}"
        by_value = f"{partition}ORDER BY {value}{self.direction()}"
        start = self.pick("UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW")
        frame = f"BETWEEN {start} AND {self.pick('CURRENT ROW', '2 FOLLOWING', 'UNBOUNDED FOLLOWING')}"
        total = f"{self.pick('sum', 'min', 'max', 'count')}({value})"
        return self.pick(
            f"{self.pick('row_number()', 'ntile(4)')} OVER ({by_row})",
            f"{self.pick('rank', 'dense_rank')}() OVER ({by_value})",
            f"{value} - {self.pick('lag', 'lead')}({value}{self.pick('', ', 2', ', 1, 0')}) OVER ({by_row})",
            f"{self.pick('first_value', 'last_value')}({value}) OVER ({by_row} ROWS {frame})",
            f"{total} OVER ({by_row} ROWS {frame})",
            f"{total} OVER ({self.pick(by_row, by_value, partition.strip())})",
            f"{total} OVER ({by_value} {self.pick('RANGE', 'GROUPS')} {frame})",
        )
