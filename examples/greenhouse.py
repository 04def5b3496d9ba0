#!/usr/bin/env python3
"""Prints made-up readings of three greenhouse beds as CSV: one an hour, for the four weeks from 2 March 2026.

A whole number as argument gives another greenhouse. The guides use these readings.
"""

import math
import random
import sys
from datetime import datetime, timedelta

START = datetime.fromisoformat("2026-03-02T00:00:00Z")
HOURS = 28 * 24
SHADE_BY_BED = {"north": 0.7, "middle": 0.85, "south": 1.0}
# A valve of the south bed leaks for these hours, which gives `priviot anomalies` something to find.
LEAK = range(24 * 24 + 2, 24 * 24 + 6)


def main(seed: int) -> None:
    chance = random.Random(seed)
    weather = 0.0
    meter_by_bed = dict.fromkeys(SHADE_BY_BED, 0.0)
    print("time,bed,temperature,humidity,light,water,kwh")
    for hour in range(HOURS):
        time = START + timedelta(hours=hour)
        sun = max(0.0, math.sin((time.hour - 6) * math.pi / 12))
        weather = 0.98 * weather + chance.gauss(0, 0.3)
        for bed, shade in SHADE_BY_BED.items():
            light = 600 * sun * shade * chance.uniform(0.7, 1)
            temperature = 15 + weather + 11 * sun * shade + chance.gauss(0, 0.3)
            humidity = 70 - 12 * sun + chance.gauss(0, 4)
            water = 2 + 0.2 * temperature - 0.03 * humidity + 0.004 * light + chance.gauss(0, 0.15)
            if bed == "south" and hour in LEAK:
                water += 3
            meter_by_bed[bed] += 0.1 * max(0.0, 18 - temperature)
            figures = f"{temperature:.1f},{humidity:.0f},{light:.0f},{water:.2f},{meter_by_bed[bed]:.1f}"
            print(f"{time:%Y-%m-%dT%H:%M:%SZ},{bed},{figures}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
