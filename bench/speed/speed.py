"""Training on sealed readings beside the peers on plaintext. docs/reference/performance.md has the method."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from measure import SIMULATOR, Home, Results, in_turn
from protection import protection
from training import DATASETS, FEATURES, ROWS, census, linear, logistic, saved, storage, table

# Where the simulated fleets' clocks end.
FLEET_END = 1_800_000_000


def paper(results: Results, _: Path, home: Home) -> None:
    if not DATASETS.exists():
        results.row("skipped", "PRIVIOT_TEST_DATA has no datasets")
        return
    results.row("data set (rows)", "local ms, simulator ms; the paper's untrusted ms, SGX ms")
    worst = 0.0
    for case in json.loads((DATASETS / "expected.json").read_text())["cases"]:
        if "paper_ms" not in case:
            continue
        name, files = case["name"], [DATASETS / case["file"]]
        if name == "census-income":
            # The paper adds the test part, whose labels end in a full stop.
            files.append(home.folder / "adult.test")
            files[1].write_text((DATASETS / "adult.test").read_text().replace("K.\n", "K\n"))
        rows = home.run("import", *files, "--stream", name, *case["import_flags"])["rows"]
        train = partial(home.run, "train", name, *case["train_flags"])
        local, simulated = (1000 * timing.median for timing in in_turn(train, partial(train, *SIMULATOR), rounds=5))
        results.row(f"{name} ({rows})", f"{local:.0f}, {simulated:.0f}; {case['paper_ms']['untrusted']}, {case['paper_ms']['sgx']}")
        worst = max(worst, simulated / (1.15 * local + 30))
    results.at_most("simulator / (1.15 local + 30 ms), worst data set", worst, 1)


def streaming(results: Results, _: Path, home: Home) -> None:
    flags = ("--target", "y", "--memory", "64MiB", *SIMULATOR)
    home.play_fleet("small", 100, ROWS // 100, FEATURES + 1)
    home.play_fleet("large", 100, ROWS // 10, FEATURES + 1)
    # The largest of the command and the worker that it waits for.
    measured = subprocess.run(["time", "-f", "%M", *home.command("train", "large", *flags)], capture_output=True, check=True)
    results.at_most("peak MiB of ten million rows under --memory 64MiB", int(measured.stderr.split()[-1]) / 1024, 64)
    small, large = in_turn(*(partial(home.run, "train", stream, *flags) for stream in ["small", "large"]), rounds=3)
    results.row("a million rows; ten million", f"{small}; {large}")
    results.ratio("ten million rows / a million, streamed", large, small, 11)


def devices(results: Results, folder: Path, home: Home) -> None:
    homes = [home, Home(folder / "many")]
    homes[0].play_fleet("s", 100, ROWS // 100, FEATURES + 1)
    homes[1].play_fleet("s", ROWS // 10, 10, FEATURES + 1)
    few, many = in_turn(*(partial(home.run, "train", "s", "--target", "y", *SIMULATOR) for home in homes))
    results.row("100 devices; 100,000 devices", f"{few}; {many}")
    results.ratio("100,000 devices / 100 devices", many, few, 3)


def history(results: Results, folder: Path, home: Home) -> None:
    homes, hour = [home, Home(folder / "year")], 3600
    queries = [partial(home.run, "stats", "s", "--from", FLEET_END - hour, *SIMULATOR) for home in homes]
    for fleet, days in zip(homes, [7, 365]):
        fleet.play_fleet("s", 1000, 24 * days, 2, hour)
    results.row("first query, which sets checkpoints: week; year", "; ".join(map(str, in_turn(*queries, rounds=1))))
    assert all(query()["groups"][0]["rows"] == 1000 for query in queries)
    week, year = in_turn(*queries)
    results.row("later queries: week; year", f"{week}; {year}")
    results.ratio("last hour with a year of history / with a week", year, week, 2)


def importing(results: Results, folder: Path, _: Home) -> None:
    path = saved(table(0, classify=False, columns=FEATURES - 1), folder)
    frame_bytes, scratch = 10 + 1 + 8 * FEATURES + 16, folder / "scratch"
    noise = os.urandom(ROWS * frame_bytes)
    frames = [(noise[start : start + frame_bytes],) for start in range(0, len(noise), frame_bytes)]

    def theirs() -> None:
        pd.read_csv(path)
        database = sqlite3.connect(tempfile.mkdtemp(dir=scratch) + "/frames")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE frames (frame BLOB)")
        with database:
            database.executemany("INSERT INTO frames VALUES (?)", frames)
        database.close()

    scratch.mkdir()
    homes = [Home(scratch / str(number)) for number in range(5)]
    ours, peer = in_turn(lambda: homes.pop().run("import", path, "--stream", "s"), theirs, rounds=len(homes))
    results.row("import; read_csv and the frames into SQLite", f"{ours}; {peer}")
    results.ratio("import / (read_csv + SQLite)", ours, peer, 1)


def main() -> None:
    parts = {part.__name__: part for part in [linear, logistic, census, storage, protection, paper, streaming, devices, history, importing]}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(f"the parts are: {' '.join(parts)}")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'unknown processor'}, {os.cpu_count()} cores; medians, with their range")
    results = Results()
    for name in sys.argv[1:] or parts:
        print(name, flush=True)
        folder = Path(tempfile.mkdtemp(dir="target")).resolve()
        try:
            parts[name](results, folder, Home(folder / "home"))
        finally:
            shutil.rmtree(folder)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
