"""`python -m priviot.cluster`: the scheduler of the servers on this machine."""

import argparse
import os
import shlex
import socket
import sys
from pathlib import Path
from typing import NoReturn

# The oldest version whose client is known to refuse a cluster that asks for no token.
_RAY_MIN = (2, 61)
_TOKEN_HINT = (
    "run `ray get-auth-token --generate`, copy ~/.ray/auth_token to every node and to this machine, and start Ray with "
    "RAY_AUTH_MODE=token; or pass --skip-check token, and whoever reaches Ray can run programs on its nodes"
)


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
    parser.add_argument("--skip-check", choices=["token"], help="join a cluster that has no authentication")
    return parser.parse_args()


def _clear(path: Path) -> None:
    """Removes the socket that a killed scheduler left."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                _fail(f"a scheduler listens at {path} already", "stop it, or choose another path")
        path.unlink()


def _join(address: str, needs_token: bool) -> None:
    # Ray reads these once, as it is imported.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ["RAY_AUTH_MODE"] = "token" if needs_token else os.environ.get("RAY_AUTH_MODE", "disabled")
    install = 'install the extra: pip install ".[cluster]"'
    try:
        import ray
    except ImportError:
        _fail("Ray is not installed", install)
    if tuple(int(part) for part in ray.__version__.split(".")[:2]) < _RAY_MIN:
        _fail(f"Ray {ray.__version__} is too old to check that a cluster has authentication", install)
    try:
        ray.init(address=address)
    except ray.exceptions.AuthenticationError:
        _fail("the Ray cluster has no authentication, or this machine lacks its token", _TOKEN_HINT)
    except ConnectionError as error:
        _fail(f"cannot reach the Ray cluster: {error}", "run `ray start --head` first, or pass --address")


def main() -> None:
    arguments = _arguments()
    _clear(arguments.socket)
    _join(arguments.address, needs_token=arguments.skip_check != "token")
    from priviot.cluster._rounds import Scheduler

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
