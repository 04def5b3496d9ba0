"""The whole of `train` beside the fastest peer's `fit`, and beside the floor."""

import os
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from measure import RELEASE, SIMULATOR, Home, Results, in_turn

ROWS, FEATURES, LEVELS = 1_000_000, 20, 10
# As a device seals.
LIVE = ("--rows-per-frame", "1", "--cipher", "ascon-aead128")
DATASETS = Path(os.environ.get("PRIVIOT_TEST_DATA", "../shared/data")) / "datasets"


@dataclass
class Entry:
    figure: str
    target: float
    stream: str
    flags: tuple[str, ...] = ()


def table(correlation: float, classify: bool, columns: int = FEATURES) -> pd.DataFrame:
    """Features and then the target, `y`, with six decimals."""
    random = np.random.default_rng(1)
    features = random.normal(size=(ROWS, columns))
    for column in range(1, columns):
        features[:, column] = correlation * features[:, column - 1] + (1 - correlation**2) ** 0.5 * features[:, column]
    scores = features @ random.normal(0, 0.5, columns) + 0.3
    target = (random.random(ROWS) < 1 / (1 + np.exp(-scores))).astype(int) if classify else scores + random.normal(size=ROWS)
    return pd.DataFrame(features, columns=[f"x{column}" for column in range(columns)]).assign(y=target).round(6)


def saved(rows: pd.DataFrame, folder: Path) -> Path:
    rows.to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


@contextmanager
def without_avx512() -> Iterator[None]:
    os.environ["PRIVIOT_NO_AVX512"] = "1"
    yield
    del os.environ["PRIVIOT_NO_AVX512"]


def fastest_peer(results: Results, makers: dict[str, peers.Maker], problem: peers.Problem) -> tuple[str, peers.Peer]:
    tuned = {name: peers.tune(make, problem) for name, make in makers.items()}
    for name, peer in tuned.items():
        results.row(f"{name}, alone", f"{peer.seconds:.3f} s; {peer.setting}")
    return min(((name, peer) for name, peer in tuned.items() if peer.reaches_loss), key=lambda named: named[1].seconds)


def race(results: Results, home: Home, rival: tuple[str, peers.Peer], *entries: Entry) -> None:
    name, peer = rival
    for entry in entries:
        train = partial(home.run, "train", entry.stream, "--target", "y", *entry.flags)
        floor = partial(subprocess.run, [RELEASE / "priviot-bench-floor", home.folder, entry.stream], capture_output=True, check=True)
        works: list[Callable[[], object]] = [train, peer.fit, floor]
        if "avx512f" in Path("/proc/cpuinfo").read_text():
            works.append(without_avx512()(train))
        ours, theirs, least, *narrow = in_turn(*works)
        results.row(f"{entry.figure}; {name}; the floor", f"{ours}; {theirs}; {least}")
        # A virtual machine can take long to give the peer its fresh pages, so medians would flatter us.
        results.at_most(f"{entry.figure} / the fastest peer", ours.best / theirs.best, entry.target)
        results.row("  the floor / that peer", f"{least.best / theirs.best:.2f}")
        for timing in narrow:
            results.row("  without our AVX-512 kernels / that peer", f"{timing.best / theirs.best:.2f}")


def dense_problem(home: Home, stream: str, rows: pd.DataFrame, loss: peers.Loss) -> peers.Problem:
    model = home.run("train", stream, "--target", "y")
    terms = pd.get_dummies(rows, prefix_sep="=")[list(model["coefficients"])]
    features = np.ascontiguousarray(terms, dtype=float)
    ours = np.array(list(model["coefficients"].values())), model["intercept"]
    return peers.Problem(features, rows["y"].to_numpy(float), loss, ours)


def linear(results: Results, folder: Path, home: Home) -> None:
    rows = table(0, classify=False)
    path = saved(rows, folder)
    home.run("import", path, "--stream", "imported")
    home.run("import", path, "--stream", "live", *LIVE)
    problem = dense_problem(home, "imported", rows, peers.squared_loss)
    name, peer = fastest_peer(results, peers.LINEAR, problem)
    race(results, home, (name, peer), Entry("linear, imported", 1, "imported"), Entry("linear, live", 1.5, "live", SIMULATOR))
    # The peer fits the training rows, and scores nothing.
    training = slice(ROWS * 4 // 5)
    on_training = peer.on(problem.features[training], problem.target[training])
    race(results, home, (name, on_training), Entry("linear, with a holdout", 1.25, "imported", ("--holdout", "0.2")))

    rows["site"] = np.random.default_rng(2).choice([f"site {level}" for level in range(LEVELS)], ROWS)
    home.run("import", saved(rows, folder), "--stream", "sites")
    rival = fastest_peer(results, peers.LINEAR, dense_problem(home, "sites", rows, peers.squared_loss))
    race(results, home, rival, Entry("linear, with a category", 1, "sites"))


def logistic(results: Results, folder: Path, home: Home) -> None:
    rows = table(0.9, classify=True)
    path = saved(rows, folder)
    home.run("import", path, "--stream", "imported")
    home.run("import", path, "--stream", "live", *LIVE)
    rival = fastest_peer(results, peers.logistic_makers(), dense_problem(home, "imported", rows, peers.log_loss))
    race(results, home, rival, Entry("logistic, imported", 0.5, "imported"), Entry("logistic, live", 0.7, "live", SIMULATOR))


def census(results: Results, folder: Path, home: Home) -> None:
    if not DATASETS.exists():
        results.row("skipped", "PRIVIOT_TEST_DATA has no datasets")
        return
    names = [*(f"c{column}" for column in range(1, 15)), "y"]
    read = partial(pd.read_csv, names=names, skipinitialspace=True, na_values="?", comment="|")
    rows = pd.concat([read(DATASETS / "adult.data"), read(DATASETS / "adult.test")])
    rows["y"] = rows["y"].str.startswith(">").astype(int)
    home.run("import", saved(rows, folder), "--stream", "census")
    flags = ("--model", "logistic", "--l2", "1")
    model = home.run("train", "census", "--target", "y", *flags)
    rows = rows.dropna()
    terms = pd.get_dummies(rows, prefix_sep="=")[list(model["coefficients"])].to_numpy(float)
    # Scaling without centring keeps the features sparse, and poses the same problem.
    scales = terms.std(axis=0)
    ours = np.array(list(model["coefficients"].values())) * scales, model["intercept"]
    problem = peers.Problem(peers.sparse(terms / scales), rows["y"].to_numpy(float), peers.log_loss, ours, l2=1)
    rival = fastest_peer(results, peers.logistic_makers(l2=1, rows=len(rows)), problem)
    race(results, home, rival, Entry("Census Income", 0.5, "census", flags))


def storage(results: Results, folder: Path, home: Home) -> None:
    devices, readings = 50, 365 * 144
    random, row = np.random.default_rng(1), np.arange(devices * readings)
    fields = {name: random.normal(20, 5, len(row)).round(2) for name in ["temperature", "humidity", "pressure"]}
    rows = pd.DataFrame({"time": 1_700_000_000 + 600 * (row // devices), "device": [f"d{n}" for n in row % devices], **fields})
    home.run("import", saved(rows, folder), "--stream", "year", "--device-column", "device")
    with sqlite3.connect(home.folder / "store.sqlite") as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    stored = (home.folder / "store.sqlite").stat().st_size
    # A time and three numbers.
    width = 4 * 8
    results.row("a year of 50 devices", f"{stored / 1e6:.0f} MB, {stored / len(row):.1f} B a row")
    results.at_most("the store / the rows' fixed width", stored / len(row) / width, 1.15)
