"""Training on sealed readings beside the peers on plaintext. docs/performance.md has the method."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from measure import SIMULATOR, Home, Results, Timing, in_turn
from protection import protection

ROWS, FEATURES = 1_000_000, 20
# Where the simulated fleets' clocks end.
FLEET_END = 1_800_000_000


def table(folder: Path, correlation: float, classify: bool, columns: int = FEATURES) -> tuple[Path, peers.Array]:
    """Features and then the target, in a CSV with six decimals and as the same numbers in memory."""
    random = np.random.default_rng(1)
    features = random.normal(size=(ROWS, columns))
    for column in range(1, columns):
        features[:, column] = correlation * features[:, column - 1] + (1 - correlation**2) ** 0.5 * features[:, column]
    scores = features @ random.normal(0, 0.5, columns) + 0.3
    target = random.random(ROWS) < 1 / (1 + np.exp(-scores)) if classify else scores + random.normal(size=ROWS)
    values, path = np.column_stack([features, target]).round(6), folder / "table.csv"
    header = ",".join([*(f"x{column}" for column in range(columns)), "y"])
    np.savetxt(path, values, ["%.6f"] * columns + ["%d" if classify else "%.6f"], ",", header=header, comments="")
    return path, values


def race(results: Results, home: Home, values: peers.Array, classify: bool, streams: list[str]) -> dict[str, Timing]:
    """Times our streams and every peer that reaches our loss in good time."""
    features, target = np.ascontiguousarray(values[:, :-1]), values[:, -1].copy()
    loss = peers.log_loss if classify else peers.squared_loss
    works: dict[str, Callable[[], object]] = {
        stream: partial(home.run, "train", stream, "--target", "y", *SIMULATOR) for stream in streams
    }
    model = home.run("train", streams[0], "--target", "y", *SIMULATOR)
    ours = loss(features @ np.array(list(model["coefficients"].values())) + model["intercept"], target)
    for name, make in (peers.LOGISTIC if classify else peers.LINEAR).items():
        peer = peers.tune(make, features, target, loss, ours)
        results.row(f"{name}, alone", f"{peer.seconds:.2f} s; {peer.setting}")
        if peer.reaches_loss and (peer.seconds <= peers.SLOW_SECONDS or name in ["LinearRegression", "newton-cholesky"]):
            works[name] = peer.fit
    timings = dict(zip(works, in_turn(*works.values())))
    for name, timing in timings.items():
        results.row(f"priviot, {name}" if name in streams else name, timing)
    return timings


def linear(results: Results, folder: Path, home: Home) -> None:
    (path, values), ciphers = table(folder, 0, classify=False), ["ascon-aead128", "aes-128-gcm"]
    for cipher in ciphers:
        home.run("import", path, "--stream", cipher, "--cipher", cipher)
    timings = race(results, home, values, False, ciphers)
    results.ratio("linear / LinearRegression", timings[ciphers[0]], timings["LinearRegression"], 0.8)
    results.ratio("linear / Ridge", timings[ciphers[0]], timings["Ridge (Cholesky)"])
    results.ratio("linear with AES-128-GCM / LinearRegression", timings[ciphers[1]], timings["LinearRegression"])


def logistic(results: Results, folder: Path, home: Home) -> None:
    path, values = table(folder, 0.9, classify=True)
    home.run("import", path, "--stream", "ascon-aead128")
    ours, *theirs = race(results, home, values, True, ["ascon-aead128"]).values()
    results.ratio("logistic / the fastest peer", ours, min(theirs, key=lambda timing: timing.median), 0.7)


def paper(results: Results, _: Path, home: Home) -> None:
    data = Path(os.environ.get("PRIVIOT_TEST_DATA", "../shared/data")) / "datasets"
    if not data.exists():
        results.row("skipped", "PRIVIOT_TEST_DATA has no datasets")
        return
    results.row("data set (rows)", "local ms, simulator ms; the paper's untrusted ms, SGX ms")
    worst = 0.0
    for case in json.loads((data / "expected.json").read_text())["cases"]:
        if "paper_ms" not in case:
            continue
        name, files = case["name"], [data / case["file"]]
        if name == "census-income":
            # The paper adds the test part, whose labels end in a full stop.
            files.append(home.folder / "adult.test")
            files[1].write_text((data / "adult.test").read_text().replace("K.\n", "K\n"))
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
    path, _values = table(folder, 0, classify=False, columns=FEATURES - 1)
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
    parts = {part.__name__: part for part in [linear, logistic, protection, paper, streaming, devices, history, importing]}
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
