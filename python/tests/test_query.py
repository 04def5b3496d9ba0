from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

import priviot


def test_a_query_gives_a_frame_in_the_zone_with_its_origin(home, beds):
    home.import_table(beds, "beds")
    sql = "SELECT date_trunc('day', time) AS time, avg(rain) AS rain FROM beds WHERE soil = ANY($1) AND time >= $2 GROUP BY 1 ORDER BY 1"
    start = datetime(2026, 3, 5, tzinfo=UTC)
    days = home.query(sql, [["clay", "loam"], start], timezone="America/New_York")
    chosen = beds[beds.soil.isin(["clay", "loam"]) & (beds.time >= start)]
    expected = chosen.groupby(chosen.time.dt.tz_convert("America/New_York").dt.normalize()).rain.mean().reset_index()
    pd.testing.assert_frame_equal(days, expected)
    assert (days.attrs["trust"], days.attrs["frames"]["rejected"], len(days.attrs["receipts"])) == ("local", 0, 1)


def test_each_type_of_sql_has_its_own_in_a_frame(home, beds):
    home.import_table(beds, "beds")
    sql = "SELECT min(time)::date, min(time)::timestamp, min(time) + $1 - min(time), count(*), bool_or(ripe), max(soil) FROM beds"
    [row] = home.query(sql, [timedelta(minutes=90)], library="polars").rows()
    assert row == (date(2026, 3, 1), datetime(2026, 3, 1), timedelta(minutes=90), len(beds), True, "sand")


def test_raw_rows_warn_and_a_mistake_raises(home, beds):
    home.import_table(beds, "beds")
    with pytest.warns(priviot.ResultWarning, match="decrypted on this machine"):
        assert home.query("SELECT rain FROM beds WHERE rain < 0").empty
    with pytest.raises(priviot.NotFoundError, match="line 1, column 8"):
        home.query("SELECT rian FROM beds")
