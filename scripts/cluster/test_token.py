"""Which Ray clusters the scheduler joins. Each has a network of its own, since one has no authentication."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import NODES, kill_tree, wait_for

ADDRESS = f"{NODES['head']}:6379"
TOKEN = {"RAY_AUTH_TOKEN": "a1" * 32}
REFUSAL = "error: the Ray cluster has no authentication, or this machine lacks its token"


@contextlib.contextmanager
def started(command, environment, log, ready):
    """Yields the process once it has printed `ready`, or has ended."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        wait_for(ready, lambda: process.poll() is not None or ready in log.read_text())
        yield process
    finally:
        kill_tree(process)


@contextlib.contextmanager
def ray_with(settings):
    """Yields a function that runs a scheduler beside that cluster, and returns what it printed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        # As in the rig, Ray is not to ask where it runs, nor to report.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        common = {
            "PATH": os.environ["PATH"],
            "HOME": name,
            "PYTHONPATH": os.environ["PRIVIOT_PACKAGE"],
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "RAY_TMPDIR": name,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
        }
        alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        start = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--disable-usage-stats"]
        small = ["--include-dashboard=false", "--num-cpus=1", "--object-store-memory=100000000"]
        command = [*alone, *start, *small, f"--node-ip-address={NODES['head']}"]
        with started(command, common | settings, folder / "head.log", "Ray runtime started") as head:
            assert head.poll() is None, (folder / "head.log").read_text()

            def schedule(environment, *flags):
                beside = ["nsenter", f"--target={head.pid}", "--user", "--net", "--preserve-credentials"]
                scheduler = [sys.executable, "-m", "priviot.cluster", folder / "socket", "--address", ADDRESS]
                with started([*beside, *scheduler, *flags], common | environment, folder / "log", "Scheduling"):
                    return (folder / "log").read_text()

            yield schedule


def test_a_cluster_with_no_authentication_is_joined_only_if_that_check_is_skipped():
    disabled = {"RAY_AUTH_MODE": "disabled"}
    with ray_with(disabled) as schedule:
        for environment in [{}, TOKEN, disabled | TOKEN]:
            assert REFUSAL in schedule(environment)
        assert "Scheduling" in schedule({}, "--skip-check", "token")


def test_the_clusters_token_is_all_that_a_scheduler_needs():
    with ray_with({"RAY_AUTH_MODE": "token"} | TOKEN) as schedule:
        assert REFUSAL in schedule({"RAY_AUTH_TOKEN": "b2" * 32})
        assert "Scheduling" in schedule(TOKEN)
