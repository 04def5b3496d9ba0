"""Holds `query` to PostgreSQL, on generated queries. PRIVIOT_TEST_SEED chooses other ones."""

import os
from functools import cache

import pytest
from answers import Differences, ask
from homes import Home
from oracle import postgresql
from statements import SHAPES, Reads, generate
from streams import SITES, STREAMS

COUNT = 3000
SEED = os.environ.get("PRIVIOT_TEST_SEED", "0")
QUERIES = [generate(f"{SEED}/{number}") for number in range(COUNT)]
# A mode runs one query in so many.
STRIDES = {"local": 1, "oblivious": 1, "simulator": 6}
RUNS = [
    (mode, shape.__name__)
    for mode in STRIDES
    for shape, (_, reads) in SHAPES.items()
    if mode != "simulator" or reads is not Reads.ROWS_OR_GROUPS
]


def of_shape(shape):
    return [query for query in QUERIES if query.shape == shape]


@pytest.fixture(scope="module")
def oracle():
    with postgresql() as connection:
        yield cache(lambda query: ask(connection, query.zone, query.sql))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("generated"))
    for stream in STREAMS:
        home.add(stream.name, stream.readings(), "--category", stream.category, "--rows-per-frame", "100")
        for device, site, since in SITES:
            if device in stream.devices:
                home.run("device", "label", device, f"site={site}", "--stream", stream.name, *(["--from", since] if since else []))
    return home


def refusal(query, mode):
    """What the error must contain, if the query must be refused."""
    if query.reads is Reads.MEASURED_GROUPS and mode != "local":
        return "no-oblivious"
    if query.reads is Reads.AGGREGATED_ROWS and mode == "simulator":
        return "local"
    return None


@pytest.mark.parametrize("shape", [shape.__name__ for shape in SHAPES])
def test_the_oracle_accepts_the_queries_and_most_find_something(oracle, shape):
    queries, differences = of_shape(shape), Differences()
    for query in queries:
        if oracle(query).error is not None:
            differences.add(query.zone, query.sql, oracle(query).error)
    differences.assert_none()
    telling = sum(any(any(row) for row in oracle(query).rows) for query in queries)
    assert telling > 0.6 * len(queries)


@pytest.mark.parametrize(("mode", "shape"), RUNS)
def test_answers_are_those_of_postgresql(home, oracle, mode, shape):
    differences = Differences()
    with home.connect(mode) as connection:
        for query in of_shape(shape)[:: STRIDES[mode]]:
            ours, words = ask(connection, query.zone, query.sql), refusal(query, mode)
            if words is None:
                differences.compare(query.zone, query.sql, ours, oracle(query), query.ordered)
            elif words not in (ours.error or ""):
                differences.add(query.zone, query.sql, f"  got {ours.excerpt(0)}\n  expected a refusal that says {words!r}")
    differences.assert_none()


@pytest.mark.parametrize("reads", [reads for reads in Reads if reads is not Reads.ROWS_OR_GROUPS], ids=lambda reads: reads.name)
def test_only_queries_for_rows_warn_of_decrypting_at_home(home, reads):
    differences = Differences()
    for query in [query for query in QUERIES if query.reads is reads][::15]:
        codes = [warning["code"] for warning in home.run("query", query.sql, "--timezone", query.zone)["warnings"]]
        if ("decrypted_at_home" in codes) != (reads in (Reads.ROWS, Reads.AGGREGATED_ROWS)):
            differences.add(query.zone, query.sql, f"  warned of {codes}")
    differences.assert_none()
