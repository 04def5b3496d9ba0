"""Holds the functions that PostgreSQL lacks to pandas, whatever the order in which the readings arrived."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, product
from random import Random

import meters
import pandas as pd
import pytest
import sensors
from answers import ROUNDED, Answer, Differences, ask, plain
from homes import MODES, Home
from streams import CLOCK_CHANGES, ZONES

READINGS = meters.readings()
KEYS = [["device", "period"], ["period"], ["tariff", "period"], ["device", "tariff", "period"]]
SHORT_WIDTHS = sensors.WIDTHS[:4]
# Conditions that are no range of time, each with the rows for which it is true.
CONDITIONS = {
    "true": lambda rows: pd.Series(True, index=rows.index),
    "tariff <> 'peak'": lambda rows: rows["tariff"].isin(["day", "night"]),
    "temperature > 5": lambda rows: rows["temperature"] > 5,
    "device IN ('house', 'mill')": lambda rows: rows["device"].isin(["house", "mill"]),
    "extract(hour FROM time AT TIME ZONE 'UTC') < 16": lambda rows: rows["time"].dt.hour < 16,
}
TRUTHS = {
    "door": lambda rows: rows["door"].astype(float),
    "temperature > 20": lambda rows: (rows["temperature"] > 20).astype(float).mask(rows["temperature"].isna()),
}


@dataclass(frozen=True)
class Case:
    zone: str
    width: str
    keys: list[str]
    # From this time on, and before that one.
    span: tuple[pd.Timestamp, pd.Timestamp] | None
    condition: str

    def readings(self):
        rows = READINGS[READINGS["time"].between(*self.span, inclusive="left")] if self.span else READINGS
        return sensors.with_periods(rows, self.zone, self.width)

    def chosen(self, rows):
        return rows[CONDITIONS[self.condition](rows)]

    def groups(self, rows):
        return sensors.grouped(rows, self.keys)

    def query(self, values, *conditions, bucket="time_bucket"):
        period = f"{bucket}(interval '{self.width}', time) AS period"
        columns = [period if key == "period" else key for key in self.keys]
        columns += [f"{value} AS {name}" for name, value in values.items()]
        tests = [f"time >= '{self.span[0].isoformat()}' AND time < '{self.span[1].isoformat()}'"] if self.span else []
        tests += [condition for condition in conditions if condition != "true"]
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"SELECT {', '.join(columns)} FROM meters{where} GROUP BY {', '.join(self.keys)}"


def cases(with_periods_only=False):
    """Every zone with every width. Short periods are asked for only around the zone's changes of the clocks."""
    changes = dict(zip(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"], zip(CLOCK_CHANGES[::2], CLOCK_CHANGES[1::2])))
    margin = pd.Timedelta("41h 7min")
    summer = (pd.Timestamp("2024-03-10 07:00Z"), pd.Timestamp("2024-11-01 00:00Z"))
    choose = Random(0).choice
    for zone, width in product(ZONES, sensors.WIDTHS):
        around = [(change - margin, change + margin) for change in changes.get(zone, CLOCK_CHANGES[:1])]
        for span in around if width in SHORT_WIDTHS else [None, summer]:
            yield Case(zone, width, choose(KEYS), span, choose([*CONDITIONS, "true", "true"]))
    if not with_periods_only:
        for keys, span, condition in product([["device"], ["tariff"]], [None, summer], CONDITIONS):
            yield Case("UTC", "1 day", keys, span, condition)


def buckets():
    for case in cases():
        expected = case.groups(case.chosen(case.readings())).agg(n=("time", "size"), total=("temperature", "sum"))
        yield case, case.query({"n": "count(*)", "total": "coalesce(sum(temperature), 0)"}, case.condition), expected


def first_and_last():
    for case in cases():
        rows = case.readings()
        values = {f"{end}_{column}": (column, end) for column in ["temperature", "door", "tariff"] for end in ["first", "last"]}
        calls = {name: f"{end}({column})" for name, (column, end) in values.items()}
        yield case, case.query(calls, case.condition), case.groups(case.chosen(rows)).agg(**values)
        kept = rows.assign(temperature=case.chosen(rows)["temperature"])
        sql = case.query({"v": f"last(temperature) FILTER (WHERE {case.condition})"})
        yield case, sql, case.groups(kept).agg(v=("temperature", "last"))


def circular_avg():
    for case in cases():
        # Turned, so that a rounding at north does not matter. `test_a_direction_is_below_360` sees to the range.
        expected = (sensors.circular_avg(case.chosen(case.readings()), "heading", case.keys) + 180) % 360
        turned = "circular_avg(heading) + CASE WHEN circular_avg(heading) < 180 THEN 180 ELSE -180 END"
        yield case, case.query({ROUNDED: turned}, case.condition), expected.to_frame(ROUNDED)


def increase():
    for case in cases():
        rows = case.readings()
        steps, unglitched = sensors.with_steps(rows, "energy"), sensors.with_steps(rows[rows["energy"] > 0], "energy")
        for value, conditions, counted in [
            ("increase(energy)", [case.condition], case.chosen(steps)),
            ("increase(energy)", [case.condition, "energy > 0"], case.chosen(unglitched)),
            (f"increase(energy) FILTER (WHERE {case.condition})", [], steps.assign(step=case.chosen(steps)["step"])),
            ("increase(energy) FILTER (WHERE energy > 0)", [], steps.assign(step=steps["step"].where(steps["energy"] > 0))),
        ]:
            yield case, case.query({"v": value}, *conditions), case.groups(counted)["step"].sum(min_count=1).to_frame("v")


def holding(case, rows, spans):
    """Each group that has readings or held time, with the count `n` of its readings."""
    totals = sensors.held(case.chosen(sensors.cut_at_cells(spans)), case.zone, case.width, case.keys).reset_index()
    counts = case.groups(rows).size().reset_index(name="n")
    return counts.merge(totals, how="outer", on=case.keys).set_index(case.keys).fillna(0)


def integral_and_time_avg():
    for case, longest in zip(cases(), cycle([None, None, "100 minutes", None, "3 days"])):
        rows = case.readings()
        spans = sensors.held_spans(rows, rows["temperature"], longest)
        arguments = f"temperature, interval '{longest}'" if longest else "temperature"

        groups = holding(case, case.chosen(rows), spans)
        values = {"n": "count(*)", "area": f"coalesce(integral({arguments}), 0)", ROUNDED: f"time_avg({arguments})"}
        expected = groups[["n", "area"]].assign(**{ROUNDED: groups["area"] / groups["seconds"]})
        yield case, case.query(values, case.condition), expected

        area = f"integral({arguments}) FILTER (WHERE {case.condition})"
        yield case, f"{case.query({'area': area})} HAVING {area} <> 0", groups.loc[groups["area"] != 0, ["area"]]


def duration():
    for case, truth, longest in zip(cases(), cycle(TRUTHS), cycle([None, "100 minutes", None])):
        rows = case.readings()
        groups = holding(case, case.chosen(rows), sensors.held_spans(rows, TRUTHS[truth](rows), longest))
        arguments = f"{truth}, interval '{longest}'" if longest else truth
        sql = case.query({"n": "count(*)", "area": f"coalesce(duration({arguments}), 0)"}, case.condition)
        yield case, sql, groups[["n", "area"]]


def gapfill():
    values = {
        "n": "count(*)",
        "top": "max(temperature)",
        "carried": "locf(max(temperature))",
        ROUNDED: "interpolate(max(temperature))",
    }
    for case in cases(with_periods_only=True):
        found = case.groups(case.chosen(case.readings())).agg(n=("time", "size"), top=("temperature", "max"))
        bounds = case.span and (case.span[0], case.span[1] - pd.Timedelta("1s"))
        groups = sensors.with_empty_periods(found, case.zone, case.width, bounds)
        expected = groups.assign(carried=sensors.locf(groups["top"]), **{ROUNDED: sensors.interpolate(groups["top"])})
        yield case, case.query(values, case.condition, bucket="time_bucket_gapfill"), expected


@cache
def questions(topic):
    """Each query of a topic, with its zone and its answer."""

    def cell(value):
        if pd.isna(value):
            return None
        return plain(value.to_pydatetime() if isinstance(value, pd.Timestamp) else value)

    def answer(table):
        return Answer(list(table), [tuple(map(cell, row)) for row in table.astype(object).itertuples(index=False)])

    return [(case.zone, sql, answer(expected.reset_index())) for case, sql, expected in topic()]


@pytest.fixture(scope="module", params=["in_order", "shuffled"])
def home(request, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp(request.param))
    shuffled = READINGS.sample(frac=1, random_state=0)
    parts = [READINGS] if request.param == "in_order" else [shuffled.iloc[start::4] for start in range(4)]
    for part in parts:
        home.add("meters", part, "--category", "tariff", "--rows-per-frame", "50")
    return home


@pytest.mark.parametrize("topic", [buckets, first_and_last, circular_avg, increase, integral_and_time_avg, duration, gapfill])
@pytest.mark.parametrize("mode", MODES)
def test_answers_are_those_of_pandas(home, mode, topic):
    differences = Differences()
    with home.connect(mode) as connection:
        # The simulator runs a share. Its stride is prime, so that it meets every form of a topic's queries.
        for zone, sql, expected in questions(topic)[:: 11 if mode == "simulator" else 1]:
            differences.compare(zone, sql, ask(connection, zone, sql), expected)
    differences.assert_none()


def test_a_direction_is_below_360(tmp_path):
    home, turns = Home(tmp_path), [0.5, 1, 10, 20.25, 30, 45, 60, 89]
    rows = [
        (f"2024-01-01T00:0{minute}:00Z", f"vane-{place}", heading)
        for place, turn in enumerate(turns)
        for minute, heading in enumerate([turn, 360 - turn])
    ]
    home.add("wind", pd.DataFrame(rows, columns=["time", "device", "heading"]))
    means = [mean for _, mean in home.run("query", "SELECT device, circular_avg(heading) FROM wind GROUP BY device")["rows"]]
    assert len(means) == len(turns)
    assert all(0 <= mean < 360 and min(mean, 360 - mean) < 1e-9 for mean in means), means
