"""Holds the statements of Grafana's PostgreSQL source, and the example dashboard, to pandas.

Grafana itself does not run. Its statements are sent as it sends them: by the simple protocol, outside a transaction.
"""

import json
from pathlib import Path

import listening
import pandas as pd
import pytest
from listening import DEVICES, STEP, assert_same, frame_of
from psycopg.pq import ExecStatus

beds, home, url, connection = listening.beds, listening.home, listening.url, listening.connection

DASHBOARD = json.loads((Path(__file__).resolve().parents[3] / "examples/grafana/dashboard.json").read_bytes())
PANELS = {panel["title"]: panel["targets"][0]["rawSql"] for panel in DASHBOARD["panels"]}

# The range starts just after one reading, and ends on another.
FROM, TO = "2024-03-01T02:00:00.123Z", "2024-03-03T22:00:00Z"
START, END = pd.Timestamp(FROM), pd.Timestamp(TO)
CHOSEN = ["north", "west"]
EXPANSIONS = {
    "$__timeFilter(time)": f"time BETWEEN '{FROM}' AND '{TO}'",
    "$__timeGroupAlias(time, $__interval)": 'floor(extract(epoch from time)/3600)*3600 AS "time"',
    "$device": ",".join(f"'{name}'" for name in [*CHOSEN, "Ann''s"]),
}
EPOCH = "extract(epoch from time)"

# Grafana shows a column of any other type as text.
NUMBERS, TIMES, BOOL, TEXT = {20, 21, 23, 700, 701, 1700}, {1082, 1114, 1184}, 16, 25

HIDDEN_SCHEMAS = """'information_schema', 'pg_catalog', '_timescaledb_cache', '_timescaledb_catalog',
    '_timescaledb_internal', '_timescaledb_config', 'timescaledb_information', 'timescaledb_experimental'"""
ON_SEARCH_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(
        array_lower(string_to_array(current_setting('search_path'),','),1),
        array_upper(string_to_array(current_setting('search_path'),','),1)
    ) as i,
    string_to_array(current_setting('search_path'),',') s
)"""
LIST_TABLES = {
    "older": f"""select quote_ident(table_name) as "table" from information_schema.tables
        where quote_ident(table_schema) not in ({HIDDEN_SCHEMAS}) and table_type = 'BASE TABLE' and {ON_SEARCH_PATH}""",
    "newer": f"""SELECT CASE WHEN {ON_SEARCH_PATH} THEN quote_ident(table_name)
            ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ({HIDDEN_SCHEMAS})
        ORDER BY CASE WHEN {ON_SEARCH_PATH} THEN 0 ELSE 1 END, 1""",
    "of a schema": """SELECT quote_ident(table_name) AS "table" FROM information_schema.tables
        WHERE quote_ident(table_schema) = 'public' ORDER BY 1""",
}
LIST_COLUMNS = {
    "older": """select quote_ident(column_name) as "column", data_type as "type" from information_schema.columns
        where quote_ident(table_name) = 'beds'""",
    "newer": f"""SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
        WHERE CASE WHEN array_length(parse_ident('beds'),1) = 2
            THEN quote_ident(table_schema) = (parse_ident('beds'))[1]
                AND quote_ident(table_name) = (parse_ident('beds'))[2]
            ELSE quote_ident(table_name) = 'beds' AND {ON_SEARCH_PATH} END""",
}


@pytest.fixture
def ask(connection):
    """Gives the frame that Grafana would make of a statement's result."""
    connection.autocommit = True

    def run(statement):
        for macro, expansion in EXPANSIONS.items():
            statement = statement.replace(macro, expansion)
        cursor = connection.execute(statement, prepare=False)
        assert cursor.statusmessage.startswith("SELECT "), "Grafana drops a result with another tag"
        frame = frame_of(cursor)
        for column in cursor.description:
            if column.type_code in NUMBERS:
                frame[column.name] = frame[column.name].astype(float)
                if column.name == "time":
                    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True)
            elif column.type_code not in {*TIMES, BOOL, TEXT}:
                frame[column.name] = frame[column.name].astype(str)
        return frame

    return run


@pytest.fixture
def shown(beds):
    return beds[beds.time.between(START, END) & beds.device.isin(CHOSEN)]


def series(rows, period):
    return rows.groupby([rows.time.dt.floor(period), rows.device.rename("metric")])


@pytest.mark.parametrize("ping", [b";", b"-- ping"], ids=["lib/pq", "pgx"])
def test_the_health_check_is_an_empty_query(connection, ping):
    assert connection.pgconn.exec_(ping).status == ExecStatus.EMPTY_QUERY


def test_the_variable_lists_the_devices(ask):
    [variable] = DASHBOARD["templating"]["list"]
    assert list(ask(variable["query"])["device"]) == DEVICES


@pytest.mark.parametrize("title", PANELS)
def test_a_panel_shows_what_pandas_computes(ask, shown, title):
    hot = (shown.temperature > 25).groupby(shown.device).sum()
    expected = {
        "Mean temperature": series(shown, "1h")["temperature"].mean(),
        "Energy by day": series(shown, "1D")["energy"].agg(lambda counter: counter.max() - counter.min()),
        "Hours above 25 °C": (hot * STEP / pd.Timedelta("1h")).rename("hours"),
        "Latest values": shown.groupby("device")[["time", "temperature", "humidity", "vent"]].last(),
    }
    assert_same(ask(PANELS[title]), expected[title].reset_index())


@pytest.mark.parametrize("column", ['time AS "time"', f'{EPOCH} as "time"'], ids=["time", "timeEpoch"])
def test_macros_name_the_time(ask, beds, column):
    result = ask(f"SELECT {column}, temperature FROM beds WHERE device = 'north' ORDER BY 1")
    assert_same(result, beds.loc[beds.device == "north", ["time", "temperature"]])


FILTERS = {
    "timeFilter": EXPANSIONS["$__timeFilter(time)"],
    "timeFrom and timeTo": f"time >= '{FROM}' AND time <= '{TO}'",
    "unixEpochFilter": f"{EPOCH} >= {int(START.ceil('s').timestamp())} AND {EPOCH} <= {int(END.timestamp())}",
    "unixEpochNanoFilter": f"{EPOCH} * 1000000000 >= {START.value} AND {EPOCH} * 1000000000 <= {END.value}",
}


@pytest.mark.parametrize("macro", FILTERS)
def test_macros_choose_the_range(ask, shown, macro):
    result = ask(f"SELECT time, device FROM beds WHERE {FILTERS[macro]} AND device IN ($device) ORDER BY 1, 2")
    assert_same(result, shown[["time", "device"]])


@pytest.mark.parametrize(
    ("group", "period"),
    [
        (f"floor({EPOCH}/0.5)*0.5", "500ms"),
        (f"floor({EPOCH}/1800)*1800", "30min"),
        (f"floor({EPOCH}/2.592e+06)*2.592e+06", "720h"),
        (f"floor(({EPOCH})/1800)*1800", "30min"),
        ("time_bucket('1800.000s',time)", "30min"),
        ("time_bucket('86400.000s',time)", "24h"),
    ],
)
def test_macros_group_by_period(ask, shown, group, period):
    result = ask(f"""SELECT {group} AS "time", device AS metric, avg(humidity) AS humidity FROM beds
        WHERE $__timeFilter(time) AND device IN ($device) GROUP BY 1, 2 ORDER BY 1, 2""")
    assert_same(result, series(shown, period)["humidity"].mean().reset_index())


def test_the_builder_selects_and_aggregates(ask, beds):
    rows = ask(
        """SELECT "time", energy FROM beds WHERE (device = 'west' AND vent = true) ORDER BY "time" DESC LIMIT 50 """
    )
    assert_same(rows, beds.loc[(beds.device == "west") & beds.vent, ["time", "energy"]][::-1].head(50))
    groups = ask(
        "SELECT device, MAX(humidity), COUNT(humidity) FROM beds GROUP BY device ORDER BY device ASC LIMIT 50 "
    )
    assert_same(groups, beds.groupby("device")["humidity"].agg(["max", "count"]).reset_index())


def test_the_settings_page_finds_the_version(ask, connection):
    version = ask("SELECT current_setting('server_version_num')::int/100 as version")
    assert list(version["version"]) == [connection.info.server_version // 100]
    assert ask("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'").empty


def test_the_editor_lists_databases_and_schemas(ask):
    assert "priviot" in list(ask("SELECT datname FROM pg_database WHERE datistemplate = false")["datname"])
    schemas = ask(f"""SELECT schema_name AS "name" FROM information_schema.schemata
        WHERE schema_name NOT IN ('pg_toast', {HIDDEN_SCHEMAS}) ORDER BY schema_name""")
    assert list(schemas["name"]) == ["public"]


@pytest.mark.parametrize("form", LIST_TABLES)
def test_the_editor_lists_tables(ask, form):
    assert list(ask(LIST_TABLES[form])["table"]) == ["beds"]


@pytest.mark.parametrize("form", LIST_COLUMNS)
def test_the_editor_lists_columns(ask, form):
    assert ask(LIST_COLUMNS[form]).set_index("column")["type"].to_dict() == {
        '"time"': "timestamp with time zone",
        "device": "text",
        "temperature": "double precision",
        "humidity": "double precision",
        "energy": "double precision",
        "vent": "boolean",
    }
