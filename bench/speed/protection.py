"""What it costs to hide readings from a watchful host: each task by default, and with --no-oblivious."""

import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from measure import RELEASE, SIMULATOR, Home, Results, Timing, in_turn, once

ROWS, FEATURES, DEVICES = 1_000_000, 20, 50
END = 9
NUMBERS = "--features " + ",".join(f"x{column}" for column in range(FEATURES))
FIELDS = "--fields x0,x1,x2"
# With its target, if it has one.
TASKS: dict[str, tuple[str, float | None]] = {
    "linear": (f"train s --target y {NUMBERS}", 1.1),
    "logistic, with AUC": (f"train s --target high {NUMBERS}", 1.1),
    "sums by device and day": (f"stats s {FIELDS} --no-quantiles --by device --every 1d", 1.1),
    "exact quantiles": (f"stats s {FIELDS}", 3),
    "exact quantiles by device and day": (f"stats s {FIELDS} --by device --every 1d", 3),
    "exact quantiles by a category of 10": (f"stats s {FIELDS} --by site", 3),
    "quantiles past memory": (f"stats s {FIELDS} --memory 40MiB", None),
    "sums under a comparison of text": (f"stats s {FIELDS} --no-quantiles --where note!=checked", None),
    "linear, with a category, a holdout and plots": ("train s --target y --exclude high --holdout 0.2 --report REPORT", None),
    "logistic, likewise": ("train s --target high --exclude y --holdout 0.2 --report REPORT", None),
    "sgd, 3 epochs, under a filter": (f"train s --target y {NUMBERS} --solver sgd --epochs 3 --where x0>-1", None),
    "mlp, 1 epoch": (f"train s --target y {NUMBERS} --model mlp --epochs 1", None),
    "forecast": ("train s --target y --features x0,y --every 1h --horizon 2h", None),
}
JOINT = {"joint statistics": f"stats {FIELDS} --every 1d", "joint linear": f"train --target y {NUMBERS}"}
SHARDED = ["linear", "exact quantiles"]


def write_table(path: Path) -> None:
    random = np.random.default_rng(1)
    features = random.normal(size=(ROWS, FEATURES)).round(4)
    scores = features @ random.normal(0, 0.5, FEATURES)
    table = pd.DataFrame(features, columns=[f"x{column}" for column in range(FEATURES)])
    table["time"] = 1_700_000_000 + 300 * (np.arange(ROWS) // DEVICES)
    table["device"] = [f"d{row % DEVICES}" for row in range(ROWS)]
    table["site"] = random.choice([f"site {level}" for level in range(10)], ROWS)
    table["note"] = random.choice(["checked", "in doubt"], ROWS)
    table["y"] = (scores + random.normal(size=ROWS)).round(4)
    table["high"] = random.random(ROWS) < 1 / (1 + np.exp(-scores))
    table.to_csv(path, index=False)


def receive(stream: IO[bytes]) -> bytes:
    """One message of the worker's protocol, with its head."""
    head = stream.read(5)
    return head + stream.read(struct.unpack("<I", head[1:])[0])


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(message)
    stream.flush()


def schedule(listener: socket.socket, store: Path) -> None:
    """Runs the shards of each round in turn, so that no scheduler's own time is in the figures."""
    while True:
        with listener.accept()[0] as connection, connection.makefile("rb") as inward, connection.makefile("wb") as outward:
            orders = []
            while (order := receive(inward))[0] != END:
                orders.append(order)
            partials = []
            for order in orders:
                command = [str(RELEASE / "priviot"), "shard", "--database", str(store)]
                with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
                    assert host.stdin and host.stdout
                    send(host.stdin, order)
                    send(outward, receive(host.stdout))
                    send(host.stdin, receive(inward))
                    partials.append(receive(host.stdout))
            send(outward, b"".join(partials) + struct.pack("<BI", END, 0))


@contextmanager
def sharding_server(folder: Path) -> Iterator[str]:
    """Gives its invite."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(folder / "scheduler"))
    listener.listen()
    threading.Thread(target=schedule, args=(listener, folder / "data/store.sqlite"), daemon=True).start()
    flags = f"serve --data {folder}/data --listen 127.0.0.1:0 --scheduler {folder}/scheduler --shards 4 --shard-frames 1"
    with subprocess.Popen([RELEASE / "priviot", *flags.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield next(line[line.index("priviot://") :].strip() for line in server.stdout or [] if "priviot://" in line)
        finally:
            server.terminate()


def join_seconds(home: Home, work: str, *waiver: str) -> float:
    job = home.run("job", "new", *work.split(), "--party", "me", "--recipient", "me", *SIMULATOR)["job_hash"]
    flags = ["--stream", "s", "--allow", "extremes,quantiles", "--yes", "--wait", *SIMULATOR, *waiver]
    return once(partial(home.run, "job", "join", job, *flags))


def protection(results: Results, folder: Path, home: Home) -> None:
    def report(name: str, timings: list[Timing], target: float | None = None) -> None:
        results.row(f"{name}: default; waived", "; ".join(map(str, timings)))
        results.ratio(f"{name}: oblivious / waived", timings[0], timings[1], target)

    def both_ways(home: Home, task: str) -> list[Timing]:
        run: Callable[..., object] = partial(home.run, *task.replace("REPORT", str(folder / "report.html")).split(), *SIMULATOR)
        return in_turn(run, partial(run, "--no-oblivious"), pause_seconds=0)

    write_table(folder / "table.csv")
    import_flags = [folder / "table.csv", "--stream", "s", "--device-column", "device", "--text", "note"]
    home.run("import", *import_flags)
    for name, (task, target) in TASKS.items():
        report(name, both_ways(home, task), target)
    with sharding_server(folder) as invite:
        remote = Home(folder / "remote", "--server", invite)
        remote.run("import", *import_flags)
        for name, work in JOINT.items():
            rounds = [(join_seconds(remote, work), join_seconds(remote, work, "--no-oblivious")) for _ in range(5)]
            report(name, [Timing(list(seconds)) for seconds in zip(*rounds)])
        for name in SHARDED:
            report(f"{name}, in four shards", both_ways(remote, TASKS[name][0]))
