"""Holds `query --listen` to what psql, psycopg, pandas and SQLAlchemy expect of PostgreSQL."""

import contextlib
import os
import socket
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import listening
import pandas as pd
import psycopg
import pytest
import sqlalchemy
from listening import assert_same, frame_of
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus

beds, home, url, connection = listening.beds, listening.home, listening.url, listening.connection

ALL_ROWS = "select time, device, temperature, humidity, energy, vent from beds order by time, device"
COUNT = "select count(*) from beds"
NOON = datetime(2024, 3, 2, 12, tzinfo=UTC)


def psql(url, statement):
    arguments = ["psql", "--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--command", statement, url]
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=60, check=False)


def one(connection, statement, parameters=None, **options):
    [(value,)] = connection.execute(statement, parameters, **options).fetchall()
    return value


def test_psql_runs_a_query(url, beds):
    result = psql(url, "select device, count(humidity), min(time), bool_or(vent) from beds group by 1 order by 1")
    counts = beds.groupby("device")["humidity"].count()
    expected = [f"{device}|{count}|2024-03-01 00:00:00+00|t" for device, count in counts.items()]
    assert result.stdout.splitlines() == expected, result.stderr


def test_psql_lists_the_streams(url):
    result = psql(url, r"\dt")
    assert result.stdout.splitlines() == ["public|beds|table|priviot"], result.stderr


def test_psql_describes_a_stream(url):
    result = psql(url, r"\d beds")
    assert result.stdout.splitlines()[:3] == ["time|timestamp with time zone|||", "device|text|||", "temperature|double precision|||"], result.stderr


def test_with_a_certificate_only_tls_is_taken(home, tmp_path):
    chain, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", chain, "-keyout", key, *subject], check=True, capture_output=True)
    with listening.listen(home, flags=["--tls-cert", chain, "--tls-key", key]) as url:
        verified = make_conninfo(url, sslmode="verify-full", sslrootcert=str(chain), channel_binding="require")
        assert psql(verified, "select 1").stdout == "1\n"
        assert "only TLS" in psql(make_conninfo(url, sslmode="disable"), "select 1").stderr


@pytest.mark.parametrize("proof", [b"", b"nonsense", b"PLAIN\0\xff\xff\xff\xff", b"SCRAM-SHA-256\0\0\0\0\1x"])
def test_nothing_is_answered_before_the_password_is_proved(url, proof):
    def message(kind, body):
        return kind + (len(body) + 4).to_bytes(4) + body

    address = urlsplit(url)
    query = message(b"Q", b"select 'plain' || 'text'\0")
    with socket.create_connection((address.hostname, address.port), timeout=30) as client:
        start = message(b"", b"\0\3\0\0user\0priviot\0\0")
        client.sendall(start + query + message(b"p", proof) + message(b"S", b"") + query + message(b"X", b""))
        with contextlib.suppress(ConnectionResetError):
            assert b"plaintext" not in client.makefile("rb").read()
    assert psql(url, "select 1").stdout == "1\n"


def test_a_savepoint_recovers_from_an_error(connection, beds):
    with connection.transaction():
        with pytest.raises(psycopg.errors.UndefinedColumn), connection.transaction():
            connection.execute("select warmth from beds")
        assert one(connection, COUNT) == len(beds)


def test_psql_points_at_an_error(url):
    result = psql(url, "select device,\n  warmth from beds")
    assert result.returncode == 1
    message, line, marker = result.stderr.splitlines()[:3]
    assert message.startswith("ERROR:") and "warmth" in message
    assert line == "LINE 2:   warmth from beds"
    assert marker.index("^") == line.index("warmth")


def test_psql_is_refused_with_a_wrong_password(url):
    result = psql(make_conninfo(url, password="wrong"), COUNT)
    assert (result.returncode, result.stdout) == (2, "")
    assert "password" in result.stderr.lower()


def test_the_environment_sets_the_password(home):
    with listening.listen(home, password="chosen-by-the-owner") as url:
        assert urlsplit(url).password == "chosen-by-the-owner"
        assert psql(url, "select 1").stdout == "1\n"


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_rows_arrive_unchanged(connection, beds, binary):
    assert_same(frame_of(connection.execute(ALL_ROWS, binary=binary)), beds)


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
@pytest.mark.parametrize("placeholder", ["%s", "%t", "%b"])
@pytest.mark.parametrize(
    "value", [-7, 70_000, 2**53 + 1, 0.1, True, "Gewächshaus", NOON, timedelta(days=1, seconds=1.5), None], ids=str
)
def test_a_parameter_comes_back(connection, value, placeholder, binary):
    returned = one(connection, f"select {placeholder}", [value], binary=binary)
    assert (type(returned), returned) == (type(value), value)


@pytest.mark.parametrize(
    ("condition", "parameters", "holds"),
    [
        ("temperature > %s", [25], lambda rows: rows.temperature > 25),
        ("temperature > %s", [24.5], lambda rows: rows.temperature > 24.5),
        ("vent = %s", [True], lambda rows: rows.vent),
        ("device = %s", ["south"], lambda rows: rows.device == "south"),
        ("time < %s", [NOON], lambda rows: rows.time < NOON),
        ("time < %s", [NOON.isoformat()], lambda rows: rows.time < NOON),
        ("time + %s < %s", [timedelta(hours=3), NOON], lambda rows: rows.time + timedelta(hours=3) < NOON),
        ("humidity = %s", [None], lambda rows: []),
        ("coalesce(humidity, %s) is null", [None], lambda rows: rows.humidity.isna()),
        ("device = ANY(%s)", [["north", "west", 'a,"b"']], lambda rows: rows.device != "south"),
        ("device = ANY(%s)", [[]], lambda rows: []),
        ("extract(hour from time) = ANY(%s)", [[1, 13]], lambda rows: rows.time.dt.hour.isin([1, 13])),
    ],
)
def test_parameters_choose_rows(connection, beds, condition, parameters, holds):
    assert one(connection, f"{COUNT} where {condition}", parameters) == sum(holds(beds))


@pytest.mark.parametrize("text", ["north' or 'a' = 'a", "'; drop table beds; --", "\\' or true --", "$1 /* $$"])
def test_a_parameter_full_of_sql_stays_a_value(connection, text):
    assert one(connection, "select %s", [text]) == text
    assert one(connection, f"{COUNT} where device = %s", [text]) == 0


def test_a_prepared_statement_takes_new_values(connection, beds):
    statement = "select max(temperature) from beds where device = %s"
    for _ in range(2):
        for device, highest in beds.groupby("device")["temperature"].max().items():
            assert one(connection, statement, [device], prepare=True) == highest
        # This also makes psycopg deallocate what it has prepared.
        connection.rollback()


def test_a_failed_transaction_waits_for_a_rollback(connection, beds):
    with pytest.raises(psycopg.errors.UndefinedTable):
        connection.execute("select * from sheds")
    assert connection.info.transaction_status == TransactionStatus.INERROR
    with pytest.raises(psycopg.errors.InFailedSqlTransaction):
        connection.execute(COUNT)
    connection.rollback()
    assert connection.info.transaction_status == TransactionStatus.IDLE
    assert one(connection, COUNT) == len(beds)


@pytest.mark.parametrize(
    "statement",
    [
        "insert into beds (time, device) values (now(), 'east')",
        "update beds set temperature = 0",
        "delete from beds",
        "truncate beds",
        "drop table beds",
        "create table sheds (x int)",
    ],
)
def test_a_write_is_refused(connection, beds, statement):
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        connection.execute(statement)
    connection.rollback()
    assert one(connection, COUNT) == len(beds)


def test_the_warning_about_raw_rows_is_a_notice(connection):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute(ALL_ROWS)
    assert any("decrypted" in notice for notice in notices), notices


def test_a_query_can_be_cancelled(connection, beds):
    connection.autocommit = True
    states = []

    def count_for_hours():
        try:
            connection.execute("select count(*) from generate_series(1,1000000) a, generate_series(1,1000000) b")
        except psycopg.Error as error:
            states.append(error.sqlstate)

    query = threading.Thread(target=count_for_hours, daemon=True)
    query.start()
    deadline = time.monotonic() + 30
    # A request that comes before the query has started does nothing, so it is repeated.
    query.join(0.5)
    while query.is_alive() and time.monotonic() < deadline:
        connection.cancel()
        query.join(2)
    assert states == ["57014"]
    assert one(connection, COUNT) == len(beds)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"])
def test_a_connection_has_its_own_time_zone(url, connection, beds, zone):
    connection.execute(f"SET TIME ZONE '{zone}'")
    assert connection.info.parameter_status("TimeZone") == one(connection, "show timezone") == zone
    days = connection.execute("select date_trunc('day', time) as time, count(*) from beds group by 1 order by 1")
    expected = beds.groupby(beds.time.dt.tz_convert(zone).dt.normalize()).size()
    assert_same(frame_of(days), expected.reset_index(name="count"))
    assert psql(url, "show timezone").stdout == "UTC\n"


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_through_psycopg(connection, beds):
    assert_same(pd.read_sql(ALL_ROWS, connection), beds)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_pandas_reads_through_sqlalchemy(url, beds, driver):
    address = sqlalchemy.make_url(url).set(drivername=f"postgresql+{driver}")
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    assert_same(pd.read_sql(ALL_ROWS, engine), beds)

    means = sqlalchemy.text(
        "select device, avg(humidity) as humidity from beds where time < :end group by 1 order by 1"
    )
    expected = beds[beds.time < NOON].groupby("device", as_index=False)["humidity"].mean()
    assert_same(pd.read_sql(means, engine, params={"end": NOON}), expected)

    inspector = sqlalchemy.inspect(engine)
    assert inspector.has_table("beds")
    assert not inspector.has_table("sheds")
