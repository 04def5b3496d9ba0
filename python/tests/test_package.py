import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LinearRegression

import priviot

pytestmark = pytest.mark.filterwarnings("ignore::priviot.ResultWarning")
COMMAND = [sys.executable, "-m", "priviot"]


def command(*arguments, home="home"):
    return subprocess.run([*COMMAND, "--home", home, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("convert", [lambda frame: frame, lambda frame: frame.set_index("time"), pl.from_pandas, pa.table])
def test_a_frame_comes_back_as_it_went_in(home, beds, convert):
    beds.loc[3, "rain"] = None
    assert home.import_table(convert(beds), "beds")["rows"] == len(beds)
    pd.testing.assert_frame_equal(home.read("beds")[beds.columns], beds, check_dtype=False, check_exact=True)
    assert home.read("beds", library="polars", where="soil = loam").height == (beds.soil == "loam").sum()
    assert home.stats("beds")["groups"][0]["fields"]["rain"]["mean"] == pytest.approx(beds.rain.mean(), rel=1e-12)


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip", "lz4"])
def test_the_command_reads_and_writes_parquet(home, beds, compression):
    pq.write_table(pa.table(beds), "in.parquet", compression=compression, row_group_size=150)
    command("import", "in.parquet", "--stream", "beds")
    command("export", "beds", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[beds.columns], beds, check_dtype=False, check_exact=True)


def test_damaged_or_nested_parquet_is_refused_and_stores_nothing(home, beds):
    beds.to_parquet("cut.parquet")
    Path("cut.parquet").write_bytes(Path("cut.parquet").read_bytes()[:-100])
    nested, long = pa.table({"a": [[1], [2]]}), pa.table({"a": pa.DictionaryArray.from_arrays([0] * 50, ["x" * 2**20])})
    for table, cause in [("cut.parquet", "Parquet"), (nested, "lists or records"), (long, "too long")]:
        with pytest.raises(priviot.InputError, match=cause):
            home.import_table(table, "beds")
    assert home.streams() == []


@pytest.mark.parametrize("engine", ["local", "insecure-simulator"])
def test_a_linear_model_is_scikit_learns(home, beds, engine):
    home.import_table(beds, "beds")
    model = priviot.open("home", engine=engine).train("beds", "yield", features=["rain", "soil"])
    terms = pd.get_dummies(beds[["rain", "soil"]], prefix_sep="=")[model.terms_]
    theirs = LinearRegression().fit(terms, beds["yield"])
    np.testing.assert_allclose([model.intercept_, *model.coef_], [theirs.intercept_, *theirs.coef_], atol=1e-9)
    np.testing.assert_allclose(model.predict(beds), theirs.predict(terms), rtol=1e-9)
    assert model.trust == {"local": "local"}.get(engine, "simulated")


@pytest.mark.parametrize(("target", "kind"), [("yield", "linear"), ("yield", "mlp"), ("ripe", "logistic"), ("ripe", "mlp")])
def test_a_saved_model_and_its_pipeline_predict_the_same(home, beds, target, kind):
    home.import_table(beds, "beds")
    home.train("beds", target, features=["rain", "soil"], model=kind).save("model.json")
    model = priviot.Model.load("model.json")
    if target == "ripe":
        np.testing.assert_allclose(model.predict_proba(beds), model.to_sklearn().predict_proba(beds), atol=1e-9)
        assert list(model.predict(beds)) == list(model.to_sklearn().predict(beds))
    else:
        np.testing.assert_allclose(model.predict(beds), model.to_sklearn().predict(beds), rtol=1e-9)


def test_a_summary_keeps_names_as_text(home, beds):
    home.import_table(beds.rename(columns={"rain": "<script>"}), "beds")
    model = home.train("beds", "yield", features="<script>")
    html = model.summary()._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<script>" in repr(model.summary())
    np.testing.assert_allclose(model.predict(np.array([[500.0]])), model.intercept_ + 500 * model.coef_)


def test_errors_are_typed_and_have_a_hint(home, beds):
    home.import_table(beds, "beds")
    for kind, call in [
        (priviot.NotFoundError, lambda: home.read("bed")),
        (priviot.UsageError, lambda: home.train("beds", "yield", model="forest")),
        (priviot.UsageError, lambda: home.stats("beds", begin="1h")),
        (priviot.UsageError, lambda: priviot.open("home", engine="cloud")),
        (priviot.ConflictError, lambda: priviot.init("home")),
    ]:
        with pytest.raises(kind, match="hint: ."):
            call()


def test_a_device_repeats_no_nonce_after_a_restart_and_has_one_sealer(home):
    home.add_stream("rooms", ["time:time", "temperature:i16,scale=0.01"])
    home.enrol("rooms", "hall", "hall.key")
    stream = home.stream("rooms")
    for temperature in [20.5, 21.25]:
        device = priviot.Device("hall.key", stream)
        assert home.ingest([device.seal({"temperature": temperature})]) == 1
        with pytest.raises(priviot.ConflictError):
            priviot.Device("hall.key", stream)
        with pytest.raises(priviot.PriviotError, match="temprature"):
            device.seal({"temprature": 1})
        del device
    assert list(home.read("rooms").temperature) == [20.5, 21.25]
    command("device", "add", "porch", "--stream", "rooms", "--by-gateway", "-o", "porch.key")
    with pytest.raises(priviot.UsageError, match="gateway"):
        priviot.Device("porch.key", stream)
    assert os.stat("hall.key").st_mode & 0o777 == 0o600


def test_another_thread_runs_during_training_and_can_interrupt_it(home, beds):
    home.import_table(pd.concat([beds.drop(columns="time")] * 50, ignore_index=True), "beds")

    def interrupt():
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        home.train("beds", "yield", model="mlp", epochs=10_000, units=256)
    signal.signal(signal.SIGINT, previous)
    assert home.stats("beds")["groups"][0]["rows"] == 20_000


def test_two_owners_join_a_job(tmp_path, monkeypatch, beds):
    monkeypatch.chdir(tmp_path)
    simulator = ["--engine", "insecure-simulator"]
    serve = [*COMMAND, "serve", "--data", "data", *simulator]
    with subprocess.Popen([*serve, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            invite = next(line[line.index("priviot://") :].strip() for line in server.stdout if "priviot://" in line)
            homes = {}
            for name, rows in [("north", beds[:150]), ("south", beds[150:])]:
                homes[name] = priviot.init(name, server=invite, engine="insecure-simulator")
                homes[name].import_table(rows, "beds")
            Path("south.json").write_text(json.dumps(homes["south"].card()))
            terms = "job new train --target yield --features rain --party north --party south=south.json --recipient north"
            job = command(*terms.split(), *simulator, home="north").strip()
            for home in homes.values():
                home.join(job, "beds", min_rows=100)
            model = homes["north"].job_result(job, wait=True)
            np.testing.assert_allclose([*model.coef_, model.intercept_], np.polyfit(beds.rain, beds["yield"], 1))
            assert homes["south"].job_result(job) is None
        finally:
            server.terminate()


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/greenhouse.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("light" in data.get("text/html", "") and "water_use" in data["text/html"] for data in shown)
