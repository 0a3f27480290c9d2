import contextlib
import json
import os
import pathlib
import pty
import re
import signal
import sqlite3
import time
import typing

import pytest

import tiletune
from tiletune import options, results

SMALL = "packed_dense:m=4,n=32,k=24"


def logged_trials():
    with (
        contextlib.suppress(sqlite3.OperationalError),
        contextlib.closing(sqlite3.connect("file:tiletune.db?mode=ro", uri=True)) as log,
    ):
        return log.execute("SELECT count(*) FROM trials").fetchone()[0]
    return 0


def assert_has_its_fields(record):
    assert set(typing.get_type_hints(type(record))) - {"_columns", "page"} <= set(record)


def test_a_kernel_is_tuned_listed_exported_and_reported_as_by_the_command(command):
    (tuned,) = tiletune.tune(SMALL, trials=3, pins={"tile_m": 2}, seed=1)
    assert (tuned.workload, tuned.trials, tuned.failures) == (SMALL, 3, {})
    assert tuned.seconds > 0 and tuned["config"] == tuned.config
    assert_has_its_fields(tuned)

    best = tiletune.best()
    assert json.loads(json.dumps(best)) == json.loads(command("best", "--json").stdout)["results"]
    assert best[0].config == tuned.config
    assert_has_its_fields(best[0])
    assert tiletune.best([SMALL, "dense:m=1,n=1,k=1"]) == best
    (change,) = tiletune.best(baseline=copy_of_log())
    assert (change.slowdown, change.regressed) == (0, False)
    assert_has_its_fields(change)

    library = tiletune.export(SMALL, name="f", output=pathlib.Path("out"), require_tuned=True)
    assert "out/f.h" in library.files and all(map(os.path.exists, library.files))
    assert_has_its_fields(library)
    page = tiletune.report()
    page.save("report.html")
    assert page.html == pathlib.Path("report.html").read_text()
    for file in ("tiletune.db", "missing/report.html"):
        with pytest.raises(tiletune.InputError, match=file):
            page.save(file)
    assert tiletune.best() == best


def copy_of_log():
    with contextlib.closing(sqlite3.connect("tiletune.db")) as log:
        log.execute("VACUUM INTO 'old.db'")
    return "old.db"


def test_devices_are_named_as_the_device_keyword_takes_them():
    cpu = tiletune.devices()[0]
    assert_has_its_fields(cpu)
    assert tiletune.tune(SMALL, device=cpu.id, trials=1)[0].device == cpu.id


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"trials": 0}, ["--trials", "0"]),
        ({"time": "soon"}, ["--time", "soon"]),
        ({"dims": {"n": (5, 2)}}, ["--dim", "n=5..2"]),
        ({"usual": {"n": [1, "x"]}}, ["--usual", "n=1/x"]),
        ({"splits": {"tile_q": "outputs=2"}}, ["--split", "tile_q:outputs=2"]),
        ({"db": ""}, ["--db", ""]),
    ],
)
def test_a_mistake_has_the_commands_message(command, keywords, words):
    with pytest.raises(tiletune.InputError) as caught:
        tiletune.tune(SMALL, **keywords)
    assert command("tune", SMALL, *words).stderr == f"tiletune: {caught.value}\n"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trails": None}, "there is no keyword 'trails'; use one of workload, trials,"),
        ({"any_m": "no"}, "give True or False"),
        ({"trials": [1, 2]}, "trials is given 2 values"),
        ({"db": "a\0b"}, "db holds a zero byte"),
        ({"db": "\ud800"}, "db is not valid text"),
        ({"agents": [object()]}, "agents cannot be of type object"),
        ({"pins": {"a": {"b": 1}}}, "pins cannot be of type dict"),
    ],
)
def test_a_keyword_that_no_command_line_could_hold_is_refused(keywords, message):
    with pytest.raises(tiletune.InputError, match=re.escape(message)):
        tiletune.tune(SMALL, **keywords)


def test_a_sound_request_that_fails_is_a_job_error():
    with pytest.raises(tiletune.JobError, match="--require-tuned"):
        tiletune.export(SMALL, name="f", output="out", require_tuned=True)


def test_the_typed_keywords_are_the_commands_options(dense, dense_package):
    model = tiletune.Model(dense)
    for call, keywords, given_otherwise in [
        (tiletune.devices, options.Devices, ""),
        (tiletune.tune, options.Tune, "workload"),
        (tiletune.best, options.Best, "workload"),
        (
            lambda **k: tiletune.export(name="", output="", **k),
            options.Export,
            "workload name output",
        ),
        (tiletune.report, options.Report, "workload"),
        (model.stats, options.Stats, "model"),
        (model.convert, options.Plan, "model output"),
        (model.compile, options.Library, "model"),
        (dense_package.run, options.Run, "package input"),
        (dense_package.profile, options.Profile, "package input"),
    ]:
        with pytest.raises(tiletune.InputError) as caught:
            call(unknown=1)
        known = str(caught.value).partition("use one of ")[2].split(", ")
        typed = [*keywords.__annotations__, *given_otherwise.split()]
        assert {name if name in known else name.removesuffix("s") for name in typed} == set(known)


def test_ctrl_c_ends_a_tune_and_keeps_its_trials_while_a_terminal_shows_progress(python):
    script = """
import tiletune
try:
    tiletune.tune("packed_dense:m=64,n=256,k=256", trials=100000)
except KeyboardInterrupt:
    print(tiletune.best()[0].seconds > 0)
"""
    terminal, its_end = pty.openpty()
    tuning = python(script, stderr=its_end)
    os.close(its_end)
    shown = b""
    while logged_trials() < 3 or b"trials" not in shown:
        shown += os.read(terminal, 4096)
    tuning.send_signal(signal.SIGINT)
    assert tuning.communicate()[0] == "True\n"
    assert b"\rpacked_dense:m=64,n=256,k=256: " in shown
    assert logged_trials() >= 3


def test_the_interpreter_exits_cleanly_while_a_daemon_thread_tunes(python):
    script = """
import contextlib, sys, threading, tiletune
def tune():
    with contextlib.suppress(tiletune.JobError):
        tiletune.tune("packed_dense:m=64,n=256,k=256", trials=100000)
threading.Thread(target=tune, daemon=True).start()
sys.stdin.read()
"""
    tuning = python(script, stdin=-1)
    while logged_trials() < 2:
        assert tuning.poll() is None
        time.sleep(0.05)
    tuning.communicate()
    assert tuning.returncode == 0


def test_a_table_shows_users_text_as_text():
    table = tiletune.Table([results.Layer({"name": "<b>&", "seconds": 0.00099999})] * 50)
    assert "<b>" not in table._repr_html_() and "&lt;b&gt;&amp;" in table._repr_html_()
    assert repr(table).splitlines()[:2] == ["name  seconds", "<b>&  1 ms"]
    assert repr(table).endswith("and 10 more")
