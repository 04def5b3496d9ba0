"""Sharded jobs on two Ray nodes, with two servers on one PostgreSQL, while parts of it are killed."""

import json
import os
import random
import shutil
from pathlib import Path

import psutil
import pytest
from rig import PATIENCE_SECONDS, Cluster, wait_for

PRIVIOT = Path(os.environ["PRIVIOT"])
TRAIN = ["train", "beds", "--target", "y", "--features", "a,b"]
SHARDED = ["--engine", "insecure-simulator", "--receipt", "receipt.json"]

# A worker that notes who started it, and waits while the test has it on hold.
WORKER = """#!/bin/sh
touch "$HOME/started/$$"
while [ -e "$HOME/hold" ]; do sleep 0.05; done
exec "$1" insecure-simulator
"""


def readings(seed, rows):
    chance, lines = random.Random(seed), ["device,a,b,y,wet"]
    for row in range(rows):
        a, b = chance.random() * 4 + row % 16 / 4, chance.random()
        lines.append(f"d{row % 16},{a},{b},{1 + 2 * a - 3 * b + chance.random()},{int(chance.random() < a / 8)}")
    return "\n".join(lines)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    worker = tmp_path_factory.mktemp("worker") / "worker"
    worker.write_text(WORKER)
    worker.chmod(0o755)
    flags = ["--shards", "8", "--shard-frames", "100"]
    with Cluster(PRIVIOT, Path(os.environ["PRIVIOT_PACKAGE"]), [flags, flags], f"{worker} {PRIVIOT}") as cluster:
        (cluster.folder / "started").mkdir()
        (cluster.folder / "beds.csv").write_text(readings(1, 16_000))
        cluster.run("import", "beds.csv", "--stream", "beds", "--rows-per-frame", "1", "--device-column", "device")
        yield cluster


def assert_right(cluster, result, line=TRAIN):
    alone = cluster.run(*line)
    assert result["rows"] == alone["rows"]
    for key in ["intercept", "coefficients", "standard_errors", "metrics"]:
        assert result[key] == pytest.approx(alone[key], rel=1e-9, abs=0)
    shards = cluster.run("receipt", "verify", "receipt.json")["shards"]
    assert [shard["frames"]["used"] for shard in shards] == [2_000] * 8


def in_mid_job(cluster, mishap):
    """Calls `mishap` with the two workers that are under way. Returns the job's result, or its error."""
    started, hold = cluster.folder / "started", cluster.folder / "hold"
    shutil.rmtree(started)
    started.mkdir()
    hold.touch()
    job = cluster.begin(*TRAIN, *SHARDED)
    try:
        wait_for("a worker on each node", lambda: len(list(started.iterdir())) == 2)
        mishap([psutil.Process(int(file.name)) for file in started.iterdir()])
    finally:
        hold.unlink()
    output, errors = job.communicate(timeout=3 * PATIENCE_SECONDS)
    if job.returncode == 0:
        return json.loads(output)
    assert job.returncode == 1 and not output and "\nhint: " in errors, errors
    return errors


def test_the_sharded_model_is_that_of_one_engine(cluster):
    for line in [TRAIN, ["train", "beds", "--target", "wet", "--features", "a,b"]]:
        assert_right(cluster, cluster.run(*line, *SHARDED), line)


def test_ray_retries_a_killed_worker_on_either_node(cluster):
    def kill_workers(workers):
        nodes = {next(parent.pid for parent in worker.parents() if parent.name() == "raylet") for worker in workers}
        assert len(nodes) == 2
        for worker in workers:
            worker.kill()

    assert_right(cluster, in_mid_job(cluster, kill_workers))


def test_ray_retries_a_killed_host_and_a_killed_task(cluster):
    def kill_both(workers):
        host, task = workers[0].parent(), workers[1].parent().parent()
        host.kill()
        task.kill()

    assert_right(cluster, in_mid_job(cluster, kill_both))


def test_a_killed_database_ends_in_a_clear_error_and_loses_nothing(cluster):
    errors = in_mid_job(cluster, lambda _: cluster.database("kill"))
    cluster.database("start")
    assert "database" in errors or "PostgreSQL" in errors
    assert_right(cluster, cluster.run(*TRAIN, *SHARDED))


def test_killed_servers_end_in_a_clear_error_and_the_other_goes_on(cluster):
    errors = in_mid_job(cluster, lambda _: [cluster.kill(f"server-{number}") for number in (0, 1)])
    assert "server" in errors
    cluster.start_server(1)
    assert_right(cluster, cluster.run(*TRAIN, *SHARDED))
    cluster.start_server(0)


def test_the_shards_of_a_killed_node_move_to_the_other(cluster):
    assert_right(cluster, in_mid_job(cluster, lambda _: cluster.kill("node")))
    cluster.start_node("node")


def test_a_killed_scheduler_ends_in_a_clear_error(cluster):
    assert "the scheduler stopped sending" in in_mid_job(cluster, lambda _: cluster.kill("scheduler"))
    cluster.start_scheduler()
    assert_right(cluster, cluster.run(*TRAIN, *SHARDED))
