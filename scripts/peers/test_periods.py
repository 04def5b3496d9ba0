"""Holds the periods of `stats --every` to pandas, in zones with awkward clocks."""

import numpy as np
import pandas as pd
import pytest

ZONES = ["Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", "America/St_Johns"]
LOCAL_STARTS = {
    "2h": lambda clock: clock.floor("2h"),
    "8h": lambda clock: clock.floor("8h"),
    "1d": lambda clock: clock.normalize(),
    "1w": lambda clock: clock.to_period("W").start_time,
    "1mo": lambda clock: clock.to_period("M").start_time,
    "3mo": lambda clock: clock.to_period("Q").start_time,
    "1y": lambda clock: clock.to_period("Y").start_time,
}


@pytest.mark.parametrize("zone", ZONES)
def test_periods_are_those_of_the_local_clock(priviot, zone):
    times = pd.date_range("2023-11-20", "2025-01-20", freq="15min", tz="UTC", name="time")
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(10, 1, len(times))}, index=times)
    frame.to_csv("s.csv")
    priviot("import", "s.csv", "--stream", "s", "--rows-per-frame", "100")
    priviot("timezone", zone)
    clock = times.tz_convert(zone).tz_localize(None)
    for every, local_start in LOCAL_STARTS.items():
        expected = frame.reset_index().groupby(local_start(clock)).agg(start=("time", "min"), rows=("x", "size"), mean=("x", "mean"))
        groups = priviot("stats", "s", "--every", every, "--fields", "x")["groups"]
        assert [group["rows"] for group in groups] == list(expected["rows"]), every
        # The first period starts before the first row.
        assert [pd.Timestamp(group["start"]) for group in groups[1:]] == list(expected["start"][1:]), every
        np.testing.assert_allclose([group["fields"]["x"]["mean"] for group in groups], expected["mean"], rtol=1e-12)
