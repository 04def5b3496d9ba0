"""What a cluster costs: ingest beside COPY, and a job in eight shards beside the same job in one enclave."""

import contextlib
import json
import math
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import ingest
import psutil
from measure import RELEASE, SIMULATOR, Results
from rig import Cluster

ROUNDS = 5
FIELDS = 21
SHARDS = 8


def cluster_seconds(cluster: Cluster) -> dict[str, float]:
    """Processor time so far, by program. Children that have ended count too."""
    database = int((cluster.folder / "postgres/data/postmaster.pid").read_text().split()[0])
    roots = [psutil.Process(root) for root in [database, *(process.pid for process in cluster.processes.values())]]
    owner = psutil.Process().cpu_times()
    seconds = defaultdict(float, priviot=owner.children_user + owner.children_system)
    for process in [*roots, *(child for root in roots for child in root.children(recursive=True))]:
        with contextlib.suppress(psutil.NoSuchProcess):
            times, name = process.cpu_times(), process.name()
            program = {"priviot": "priviot", "postgres": "PostgreSQL"}.get(name, "Ray")
            seconds[program] += times.user + times.system
            # The children of one of Ray's tasks are a shard's host and its worker.
            seconds["priviot" if name.startswith("ray::") else program] += times.children_user + times.children_system
    return seconds


def train(cluster: Cluster, stream: str, is_sharded: bool) -> tuple[dict[str, float], Any]:
    cluster.balancer.ports = [cluster.server_ports[is_sharded]]
    before, start = cluster_seconds(cluster), time.perf_counter()
    model = cluster.run("train", stream, "--target", "y", *SIMULATOR, "--receipt", "receipt.json")
    waited = time.perf_counter() - start
    # A process counts in its parent's time only once that has seen it end.
    time.sleep(0.3)
    after = cluster_seconds(cluster)
    # One enclave needs no Ray, so what Ray spends idling is not held against it.
    parts = ["priviot", "PostgreSQL", "Ray"][: 2 + is_sharded]
    spent: dict[str, float] = {part: after[part] - before[part] for part in parts}
    if len(cluster.run("receipt", "verify", "receipt.json")["shards"]) != SHARDS * is_sharded:
        raise SystemExit("the job did not run in as many shards as it should")
    return spent | {"in all": sum(spent.values()), "waited": waited}, model


def compare(cluster: Cluster, stream: str, devices: int, frames: int, results: Results) -> list[float]:
    """Returns each round's ratio of processor time."""
    print(f"A linear model of {FIELDS - 1} features on {devices:,} devices × {frames:,} frames; seconds")
    sizes = map(str, [devices, frames, FIELDS, 0])
    subprocess.run([RELEASE / "priviot-bench-fleet", cluster.folder / "home", stream, *sizes], check=True)
    # Ray starts its Python workers in this first job, and PostgreSQL finishes writing.
    ingest.psql(cluster.environment["PRIVIOT_DATABASE"], "VACUUM; CHECKPOINT;")
    (_, sharded), (_, alone) = train(cluster, stream, True), train(cluster, stream, False)
    for name, expected in alone["coefficients"].items():
        if not math.isclose(sharded["coefficients"][name], expected, rel_tol=1e-9):
            raise SystemExit(f"the sharded model differs in {name}")
    rounds = [[train(cluster, stream, is_sharded)[0] for is_sharded in (False, True)] for _ in range(ROUNDS)]
    for label, costs in zip(["one enclave", f"{SHARDS} shards"], zip(*rounds)):
        medians = {part: statistics.median(cost[part] for cost in costs) for part in costs[0]}
        results.row(label, ", ".join(f"{part} {seconds:.2f}" for part, seconds in medians.items()))
    return [eight["in all"] / one["in all"] for one, eight in rounds]


def ingest_beside_copy(cluster: Cluster, results: Results) -> None:
    results.targets += ingest.measure(str(cluster.priviot), cluster.environment["PRIVIOT_DATABASE"], cluster.folder)


def shards(cluster: Cluster, results: Results) -> None:
    ratios = compare(cluster, "tall", 1_000, 10_000, results)
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})"
    results.at_most("processor time of eight shards over one", statistics.median(ratios), 1.15, spread)
    size = ingest.psql(cluster.environment["PRIVIOT_DATABASE"], "SELECT pg_database_size(current_database())")
    results.row("bytes in PostgreSQL for each frame of 195", f"{int(size) / 1e7:.0f}")
    compare(cluster, "wide", 100_000, 10, results)


def main() -> None:
    results, parts = Results(), {"ingest": ingest_beside_copy, "shards": shards}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(f"usage: bench/run cluster [{' | '.join(parts)}]")
    flags = [["--shards", "1"], ["--shards", str(SHARDS), "--shard-frames", "100000"]]
    with Cluster(RELEASE / "priviot", Path("target/python-package").resolve(), flags) as cluster:
        for name in sys.argv[1:] or parts:
            parts[name](cluster, results)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
