"""A scratch PostgreSQL that holds the streams in plaintext."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from homes import connect
from streams import STREAMS, sites

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parents[1] / "postgres"


def load(connection, stream):
    types = {"time": "timestamptz", stream.flag: "boolean"}
    types |= dict.fromkeys(stream.texts, 'text COLLATE "C"')
    types |= dict.fromkeys(stream.doubles, "double precision") | dict.fromkeys(stream.wholes, "numeric")
    rows = stream.readings().assign(site=sites)
    connection.execute(f"CREATE TABLE {stream.name} ({', '.join(f'{name} {types[name]}' for name in rows)})")
    with connection.cursor().copy(f"COPY {stream.name} FROM STDIN (FORMAT csv)") as copy:
        copy.write(rows.to_csv(index=False, header=False))
    connection.execute(f"ANALYZE {stream.name}")


@contextmanager
def postgresql():
    # Not in pytest's folder, which the user that PostgreSQL runs as may be unable to reach.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        try:
            url = subprocess.run([SCRIPT, "start", folder], stdout=subprocess.PIPE, text=True, check=True).stdout
            with connect(url.strip()) as connection:
                connection.execute("SET jit = off; SET statement_timeout = '60s'")
                connection.execute((HERE / "departures.sql").read_text())
                for stream in STREAMS:
                    load(connection, stream)
                yield connection
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)
