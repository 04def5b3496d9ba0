"""A query by device and day on sealed readings, beside DuckDB on plaintext."""

import csv
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duck
from measure import RELEASE, Home, Results, in_turn

DEVICES = 50
YEAR_SECONDS = 365 * 86_400
INTERVAL_SECONDS = 600
MORE_ROWS = 4
SQL = f"SELECT device, date_trunc('day', time) AS day, {duck.AGGREGATES} FROM s GROUP BY 1, 2"
SPEED_TARGETS = {"imported": 1.5, "a frame for each reading": 4}
MEMORY_TARGET = 1.25


@dataclass
class Sealed:
    home: Home

    @property
    def output(self) -> Path:
        return self.home.folder.with_suffix(".csv")

    def query(self, *prefix: str, sql: str = SQL) -> bytes:
        """Returns what the command wrote to standard error."""
        command = [*prefix, str(RELEASE / "priviot"), "--home", str(self.home.folder), "query", sql, "--format", "csv"]
        with self.output.open("wb") as output:
            done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return done.stderr

    def floor(self) -> bytes:
        """It reads and authenticates every frame, and decodes no field."""
        return self.query(sql="SELECT count(*) FROM s")

    def peak_mib(self) -> float:
        return max(int(self.query("time", "-f", "%M").split()[-1]) for _ in range(3)) / 1024

    def groups(self) -> dict[tuple[str, float], list[float]]:
        self.query()
        with self.output.open(newline="") as output:
            _, *rows = csv.reader(output)
        groups = {(device, datetime.fromisoformat(day).timestamp()): list(map(float, rest)) for device, day, *rest in rows}
        if len(groups) != len(rows):
            raise SystemExit("a group appears twice")
        return groups


class Year:
    """The same readings three times: as the devices sent them, in plaintext, and imported from that."""

    def __init__(self, folder: Path, interval_seconds: int) -> None:
        folder.mkdir()
        self.rows = DEVICES * (YEAR_SECONDS // interval_seconds)
        self.exported = folder / "exported.parquet"
        live, imported = Home(folder / "live"), Home(folder / "imported")
        live.play_fleet("s", DEVICES, self.rows // DEVICES, len(duck.FIELDS), interval_seconds)
        live.run("export", "s", "-o", self.exported)
        imported.run("import", self.exported, "--stream", "s", "--device-column", "device")
        self.sealed = dict(zip(SPEED_TARGETS, [Sealed(imported), Sealed(live)]))


def check_agreement(ours: Sealed, peer: duck.Peer) -> None:
    found, expected = ours.groups(), peer.groups()
    if found.keys() != expected.keys():
        raise SystemExit(f"the groups differ from DuckDB's, as in {min(found.keys() ^ expected.keys())}")
    for key, values in expected.items():
        if not all(math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-12) for a, b in zip(found[key], values, strict=True)):
            raise SystemExit(f"for {key} we have {found[key]}, and DuckDB has {values}")


def speed(results: Results, _: Path, year: Year) -> None:
    peer = duck.fastest(year.exported)
    results.row("rows; groups", f"{year.rows}; {len(peer.groups())}")
    results.row("DuckDB's best setting", peer.setting)
    for name, sealed in year.sealed.items():
        check_agreement(sealed, peer)
        ours, theirs, floor = in_turn(sealed.query, peer.query, sealed.floor, rounds=11)
        results.row(f"{name}; DuckDB; count(*)", f"{ours}; {theirs}; {floor}")
        results.ratio(f"{name} / DuckDB", ours, theirs, SPEED_TARGETS[name])


def memory(results: Results, folder: Path, year: Year) -> None:
    denser = Year(folder / "denser", INTERVAL_SECONDS // MORE_ROWS)
    for name in year.sealed:
        few, many = year.sealed[name], denser.sealed[name]
        if few.groups().keys() != many.groups().keys():
            raise SystemExit("the denser year has other groups")
        small, large = few.peak_mib(), many.peak_mib()
        results.row(f"{name}: peak MiB of {year.rows} rows; of {denser.rows}", f"{small:.0f}; {large:.0f}")
        results.at_most(f"{name}: memory with {MORE_ROWS} times the rows", large / small, MEMORY_TARGET)


def main() -> None:
    parts = {part.__name__: part for part in [speed, memory]}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(f"the parts are: {' '.join(parts)}")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'unknown processor'}, {os.cpu_count()} cores; medians, with their range")
    results = Results()
    with tempfile.TemporaryDirectory(dir="target") as scratch:
        folder = Path(scratch).resolve()
        year = Year(folder / "year", INTERVAL_SECONDS)
        for name in sys.argv[1:] or parts:
            print(name, flush=True)
            parts[name](results, folder, year)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
