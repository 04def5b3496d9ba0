"""The functions for sensors, in pandas. Readings are a table in order of time, and results are series by group."""

from functools import cache

import numpy as np
import pandas as pd

# Every zone's offset is a multiple of this, so no period begins within such a cell.
CELL = pd.Timedelta("15min")
CELLS = pd.date_range("2023-09-30", "2025-02-01", freq=CELL, tz="UTC")
PARTS_OF_HOURS = {"15 minutes": "15min", "1 hour": "1h"}
LOCAL_STARTS = {
    "2 hours": lambda clock: clock.floor("2h"),
    "8 hours": lambda clock: clock.floor("8h"),
    "1 day": lambda clock: clock.normalize(),
    "1 week": lambda clock: clock.to_period("W").start_time,
    "1 month": lambda clock: clock.to_period("M").start_time,
    "3 months": lambda clock: clock.to_period("Q").start_time,
}
WIDTHS = [*PARTS_OF_HOURS, *LOCAL_STARTS]


@cache
def period_starts(zone, width):
    """For each cell, the start of its period."""
    clock, cells = CELLS.tz_convert(zone).tz_localize(None), CELLS.to_series()
    if width in PARTS_OF_HOURS:
        return cells - (clock - clock.floor(PARTS_OF_HOURS[width]))
    return cells.groupby(LOCAL_STARTS[width](clock)).transform("min")


def with_periods(rows, zone, width):
    return rows.assign(period=period_starts(zone, width)[rows["time"].dt.floor(CELL)].array)


def grouped(rows, keys):
    return rows.groupby(keys, dropna=False)


def circular_avg(rows, column, keys):
    angles = np.radians(rows[column])
    means = grouped(rows.assign(east=np.sin(angles), north=np.cos(angles)), keys)[["east", "north"]].mean()
    return np.degrees(np.arctan2(means["east"], means["north"])) % 360


def with_steps(rows, column):
    """Adds the step that ends at each reading: 0 at a device's first value, and missing where the value is."""
    known = rows.dropna(subset=column)
    rise = known.groupby("device")[column].diff().fillna(0)
    return rows.assign(step=rise.where(rise >= 0, known[column]))


def held_spans(rows, values, longest=None):
    """The time `until` a device's next reading, with the last `value` and the time at which that `expires`."""
    devices = rows["device"]
    since = rows["time"].where(values.notna()).groupby(devices).ffill().fillna(rows["time"])
    until = rows.groupby("device")["time"].shift(-1)
    expires = since + pd.Timedelta(longest or "1000 days")
    return rows.assign(value=values.groupby(devices).ffill(), until=until, expires=expires)[until > rows["time"]]


def cut_at_cells(spans):
    first = spans["time"].dt.floor(CELL)
    counts = (spans["until"].dt.ceil(CELL) - first) // CELL
    pieces = spans.assign(cell=first).loc[spans.index.repeat(counts)]
    cell = pieces["cell"] + pieces.groupby(level=0).cumcount() * CELL
    pieces = pieces.assign(cell=cell).reset_index(drop=True)
    start = pieces["time"].clip(lower=pieces["cell"])
    end = pieces["until"].clip(upper=pieces["cell"] + CELL).clip(upper=pieces["expires"])
    seconds = (end - start).dt.total_seconds().clip(lower=0).where(pieces["value"].notna(), 0)
    return pieces.assign(time=start, seconds=seconds, area=seconds * pieces["value"])


def held(pieces, zone, width, keys):
    """For each group, the `seconds` held and the `area` under the value."""
    return grouped(with_periods(pieces, zone, width), keys)[["seconds", "area"]].sum()


def with_empty_periods(groups, zone, width, bounds=None):
    """Completes a table whose index ends in the period. The `bounds` are the first and the last instant."""
    starts, found = period_starts(zone, width), groups.reset_index()
    if bounds:
        periods = starts[bounds[0].floor(CELL) : bounds[1]]
    else:
        periods = starts[starts.between(found["period"].min(), found["period"].max())]
    keys = list(groups.index.names)
    complete = pd.DataFrame({"period": periods.drop_duplicates().sort_values().array})
    if keys[:-1]:
        complete = found[keys[:-1]].drop_duplicates().merge(complete, how="cross")
    return complete.merge(found, how="left", on=keys).set_index(keys)


def each_series(column, fill):
    others = column.index.names[:-1]
    return column.groupby(level=others, dropna=False).transform(fill) if others else fill(column)


def locf(column):
    return each_series(column, pd.Series.ffill)


def interpolate(column):
    def line(series):
        by_time = series.set_axis(series.index.get_level_values("period"))
        return by_time.interpolate(method="time", limit_area="inside").set_axis(series.index)

    return each_series(column, line)
