"""The two streams that generated queries read.

Every number is a small multiple of 1/8, so sums and products are exact, in any order and in either type of number.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
START, END = pd.Timestamp("2023-12-20", tz="UTC"), pd.Timestamp("2025-01-10", tz="UTC")
# In Berlin, New York and Lord Howe.
CLOCK_CHANGES = pd.to_datetime(
    ["2024-03-31 01:00", "2024-10-27 01:00", "2024-03-10 07:00", "2024-11-03 06:00", "2024-04-06 15:00", "2024-10-05 15:30"],
    utc=True,
)
LANDMARKS = CLOCK_CHANGES.append(pd.to_datetime(["2024-01-01", "2024-02-29", "2024-12-30"], utc=True))
# Device, value, and the time from which it holds. One device moves, and `Porch` has no site.
SITES = [
    ("attic", "north", None),
    ("barn", "north", None),
    ("barn", "South", "2024-06-15T12:00:00Z"),
    ("cellar-2", "east", None),
    ("well", "South", None),
]


@dataclass(frozen=True)
class Stream:
    name: str
    size: int
    devices: list[str]
    # Each number's least and greatest value.
    doubles: dict[str, tuple[int, int]]
    wholes: dict[str, tuple[int, int]]
    category: str
    levels: list[str]
    flag: str

    @property
    def numbers(self):
        return self.doubles | self.wholes

    @property
    def texts(self):
        return {"device": self.devices, "site": sorted({site for _, site, _ in SITES}), self.category: self.levels}

    def readings(self):
        random = np.random.default_rng(self.size)
        rows = pd.DataFrame({"time": irregular_times(random, self.size), "device": random.choice(self.devices, self.size)})
        for name, (least, greatest) in self.doubles.items():
            rows[name] = random.integers(8 * least, 8 * greatest + 1, self.size) / 8
        for name, (least, greatest) in self.wholes.items():
            rows[name] = pd.array(random.integers(least, greatest + 1, self.size), dtype="Int64")
        rows[self.category] = random.choice(self.levels, self.size)
        rows[self.flag] = pd.array(random.random(self.size) < 0.4, dtype="boolean")
        for name in rows.columns[2:]:
            rows[name] = rows[name].mask(random.random(self.size) < 0.12)
        # One device never reports one field, so that whole groups have no value.
        lacking = list(self.doubles)[-1]
        rows[lacking] = rows[lacking].mask(rows["device"] == self.devices[-1])
        return rows.drop_duplicates(["time", "device"]).sort_values(["time", "device"])


def irregular_times(random, count):
    """Half are spread over the year. The others crowd around the landmarks, many on a quarter of an hour."""
    spread = random.integers(START.timestamp(), END.timestamp(), count)
    landmarks = random.choice([int(time.timestamp()) for time in LANDMARKS], count)
    crowded = landmarks + random.normal(0, random.choice([3600, 16 * 3600], count)).astype(int)
    crowded -= np.where(random.random(count) < 0.4, crowded % 900, 0)
    return pd.to_datetime(np.where(random.random(count) < 0.5, spread, crowded), unit="s", utc=True)


def sites(rows):
    column = pd.Series(None, index=rows.index, dtype=object)
    for device, site, since in SITES:
        column[(rows["device"] == device) & (rows["time"] >= pd.Timestamp(since or START))] = site
    return column


AIR = Stream(
    name="air",
    size=2500,
    devices=["attic", "barn", "Porch", "cellar-2"],
    doubles={"temperature": (-10, 35), "humidity": (20, 90)},
    wholes={"visits": (-3, 12)},
    category="program",
    levels=["eco", "Boost", "idle", "eco_2"],
    flag="door",
)
PUMPS = Stream(
    name="pumps",
    size=1200,
    devices=["barn", "attic", "well"],
    doubles={"flow": (-2, 6), "pressure": (0, 9)},
    wholes={"starts": (0, 40)},
    category="phase",
    levels=["fill", "Drain", "idle"],
    flag="running",
)
STREAMS = [AIR, PUMPS]
