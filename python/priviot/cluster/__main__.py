"""`python -m priviot.cluster`: the scheduler of the servers on this machine."""

import argparse
import os
import shlex
import socket
import sys
from pathlib import Path
from typing import NoReturn


def _fail(cause: str, hint: str) -> NoReturn:
    sys.exit(f"error: {cause}\nhint: {hint}")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m priviot.cluster", description="Run priviot's shards on Ray.")
    parser.add_argument("socket", type=Path, help="where to listen; give the same to `priviot serve --scheduler`")
    parser.add_argument("--address", default="auto", help="of the Ray cluster [default: the one on this machine]")
    parser.add_argument(
        "--command", type=shlex.split, default="priviot shard", help="hosts a shard on a node [default: %(default)s]"
    )
    parser.add_argument(
        "--retries", type=int, choices=range(64), metavar="N", default=3, help="of each shard [default: %(default)s]"
    )
    parser.add_argument(
        "--node-wait", type=float, metavar="SECONDS", default=60, help="for a node with an enclave [default: 60]"
    )
    return parser.parse_args()


def _clear(path: Path) -> None:
    """Removes the socket that a killed scheduler left."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                _fail(f"a scheduler listens at {path} already", "stop it, or choose another path")
        path.unlink()


def main() -> None:
    arguments = _arguments()
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        _fail("Ray is not installed", 'install the extra: pip install ".[cluster]"')
    from priviot.cluster._rounds import Scheduler

    _clear(arguments.socket)
    try:
        ray.init(address=arguments.address)
    except ConnectionError as error:
        _fail(f"cannot reach the Ray cluster: {error}", "run `ray start --head` first, or pass --address")
    # Whoever can connect can start workers.
    os.umask(0o077)
    try:
        scheduler = Scheduler(arguments.socket, arguments.command, arguments.retries, arguments.node_wait)
    except OSError as error:
        _fail(f"cannot listen at {arguments.socket}: {error}", "choose a short path in a folder that you may write to")
    print(f"Scheduling for the servers that name {arguments.socket}", flush=True)
    with scheduler:
        try:
            scheduler.serve_forever()
        except KeyboardInterrupt:
            pass
        finally:
            arguments.socket.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
