"""A scratch home, queried on the command line or over the PostgreSQL protocol."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

import psycopg

WAIT_SECONDS = 120
MODES = {"local": [], "oblivious": ["--oblivious"], "simulator": ["--engine", "insecure-simulator"]}


class Home:
    def __init__(self, folder):
        self.folder = folder
        self.command = [os.environ["PRIVIOT"], "--home", str(folder / "home")]
        self.run("init")

    def run(self, *arguments):
        command = [*self.command, "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=WAIT_SECONDS, check=False)
        assert done.returncode == 0, f"{arguments}\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def add(self, stream, rows, *flags):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.csv"
        rows.to_csv(path, index=False)
        self.run("import", str(path), "--stream", stream, "--device-column", "device", *flags)

    @contextmanager
    def connect(self, mode):
        command = [*self.command, "query", "--listen", "127.0.0.1:0", *MODES[mode]]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as listener:
            try:
                assert select.select([listener.stdout], [], [], WAIT_SECONDS)[0], "the listener printed nothing"
                url = listener.stdout.readline().strip()
                assert url.startswith("postgresql://"), f"the listener printed {url!r}"
                with connect(url) as connection:
                    yield connection
            finally:
                listener.kill()


def connect(url):
    return psycopg.connect(url, autocommit=True, prepare_threshold=None, connect_timeout=WAIT_SECONDS)
