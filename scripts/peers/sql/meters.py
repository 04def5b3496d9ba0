"""Readings with what troubles the functions for sensors: gaps, missing values, resets and glitches."""

import numpy as np
import pandas as pd
from streams import irregular_times

# Each device is silent between these times, except that `spare` sends one reading in all.
SILENCES = {
    "house": ("2024-05-20", "2024-08-10"),
    "shed": ("2024-03-29", "2024-04-02"),
    "mill": ("2024-10-04", "2025-02-01"),
    "pond": ("2023-12-01", "2024-03-09"),
}


def counter(random, count):
    steps = pd.Series(random.integers(0, 40, count) / 8)
    values = steps.groupby(np.cumsum(random.random(count) < 0.02)).cumsum() + 0.5
    # A glitch reads zero once, which looks like a reset.
    return values.mask(random.random(count) < 0.02, 0).to_numpy()


def readings():
    random = np.random.default_rng(1)
    # No two readings share a time, so that even a group of several devices has one first reading.
    times = irregular_times(random, 3000).unique().sort_values()
    rows = pd.DataFrame({"time": times, "device": random.choice(list(SILENCES), len(times))})
    for device, silence in SILENCES.items():
        rows = rows[~((rows["device"] == device) & rows["time"].between(*silence))]
    rows = rows.reset_index(drop=True)
    count = len(rows)
    rows["energy"] = rows.groupby("device")["time"].transform(lambda own: counter(random, len(own)))
    rows["temperature"] = random.integers(-80, 280, count) / 8
    # Both sides of north, and never so far apart that they cancel.
    rows["heading"] = (random.integers(-640, 640, count) / 8) % 360
    rows["door"] = pd.array(random.random(count) < 0.4, dtype="boolean")
    rows["tariff"] = random.choice(["day", "night", "peak"], count)
    for name in rows.columns[2:]:
        rows[name] = rows[name].mask(random.random(count) < 0.15)
    # Whole periods have readings but no value, and so do the first and the last readings of a device.
    rows.loc[rows["time"].between("2024-08-28", "2024-10-03"), ["energy", "temperature", "heading"]] = np.nan
    house = rows.index[rows["device"] == "house"]
    rows.loc[[*house[:3], *house[-3:]], ["energy", "temperature"]] = np.nan
    rows.loc[count // 4, ["device", "energy", "temperature"]] = ["spare", 7.5, 21.5]
    return rows
