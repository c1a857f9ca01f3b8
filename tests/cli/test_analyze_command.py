import csv
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from mixbound.cli import main
from tests.support.service import SOURCE, Service, free_port

WEATHER = ",sun,rain\nsun,0.9,0.1\nrain,0.2,0.8\n"
LINE = '{"type": "line", "n": 5}'
HOSTILE = "\x1b[2J\x9b\x07"


def analyze(*arguments, stdin=None, **env):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], input=stdin, env=env, catch_exceptions=False)


def report(*arguments, **options):
    result = analyze(*arguments, "--json", **options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def weather(tmp_path):
    (tmp_path / "weather.csv").write_text(WEATHER)
    return tmp_path / "weather.csv"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), "--workers", 1, env={"MIXBOUND_TOKENS": "s" * 24}) as running:
        yield running


def test_a_file_and_standard_input_give_one_report(weather):
    assert (
        report(weather)["gap"] == report("-", stdin=WEATHER)["gap"] == report("-", stdin="[[0.9,0.1],[0.2,0.8]]")["gap"]
    )
    assert report(weather)["gap"]["value"] == pytest.approx(0.3)


def test_each_format(weather):
    assert "0.3" in analyze(weather).stdout
    assert "<svg" in analyze(weather, "--format", "html").stdout
    assert len(list(csv.DictReader(analyze(weather, "--format", "csv").stdout.splitlines()))) == 1


def test_options_overrule_the_environment_and_the_request(weather):
    def gap(*arguments, **env):
        return report(weather, "--request", '{"chain": {"laziness": 0.1}}', *arguments, **env)["gap"]["value"]

    assert gap() == pytest.approx(0.27)
    assert gap(MIXBOUND_LAZINESS="0.2") == pytest.approx(0.24)
    assert gap("--laziness", 0.5, MIXBOUND_LAZINESS="0.2") == pytest.approx(0.15)
    assert gap("--set", "chain.laziness=0.9") == gap("--set", "/chain/laziness=0.9") == pytest.approx(0.03)


def test_options_reach_the_reader_and_the_analyses():
    edges = "a|b|c\n1|2|9\n2|3|9\n3|1|9\n"
    found = report("-", "--columns", "a,b", "--directed", "--analyses", "spectrum", stdin=edges)
    assert (found["chain"]["period"], "paths" in found) == (3, False)
    assert report("-", "--epsilon", 0.1, stdin=LINE)["mixing"]["epsilon"] == 0.1


def test_a_sweep_has_a_point_for_each_value_and_fails_if_one_does(weather):
    points = report(weather, "--vary", "chain.laziness=0,0.5")["points"]
    assert [point["report"]["gap"]["value"] for point in points] == pytest.approx([0.3, 0.15])
    result = analyze(
        "-", "--json", stdin=json.dumps({"request": {"chain": json.loads(LINE)}, "vary": {"/chain/n": [3, -1]}})
    )
    assert (result.exit_code, ["error" in point for point in json.loads(result.stdout)["points"]]) == (3, [False, True])


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "words"),
    [
        (["-"], "0.5,0.9\n1,0\n", 3, "sums to 1.4"),
        (["-"], '{"chain": ', 3, "not JSON"),
        (["missing.csv"], None, 3, "No such file"),
        (["-", "--set", "beta"], LINE, 2, "chain.beta=0.5"),
        (["-", "--seed", 10**30], LINE, 3, "64-bit"),
        (["-", "--time-limit", 1e-9], LINE, 4, ""),
    ],
)
def test_exit_codes(arguments, stdin, code, words):
    result = analyze(*arguments, stdin=stdin)
    assert result.exit_code == code
    assert words in result.stderr
    assert bool(result.stdout) == (code == 4)


@pytest.mark.parametrize("form", ["text", "csv", "json", "html"])
def test_no_control_code_reaches_the_terminal(tmp_path, form):
    path = tmp_path / f"{HOSTILE}.csv"
    outputs = [analyze(path), analyze(path, path), analyze("-", stdin=json.dumps({HOSTILE: 1}))]
    for text in (WEATHER, WEATHER.replace("0.9", "9"), WEATHER.replace("0.9", "\x9b"), WEATHER + HOSTILE):
        path.write_text(text.replace("sun", "s\x9b2Jn"))  # A table that holds the other two codes is refused.
        outputs.append(analyze(path, "--format", form))
    named = {"type": "matrix", "matrix": [[0.9, 0.1], [0.2, 0.8]], "states": [f"s{HOSTILE}n", "rain"]}
    outputs.append(analyze("-", "--format", form, stdin=json.dumps(named)))
    assert [result.exit_code for result in outputs] == [3, 2, 3, 0, 3, 3, 3, 0]
    assert not any(code in result.output for result in outputs for code in "\x1b\x9b\x07")


def test_a_terminal_gets_a_progress_bar_and_the_output_stays_clean(weather):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "mixbound", "analyze", weather, "--json"]
    env = os.environ | {"PYTHONPATH": str(SOURCE), "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
            while chunk := terminal.read(4096):
                drawn += chunk
        assert json.load(process.stdout)["complete"]
    assert b"%" in drawn


def test_a_server_gives_the_same_numbers(guarded, weather):
    remote = {"MIXBOUND_SERVER": guarded.url, "MIXBOUND_TOKEN": "s" * 24}
    for arguments, stdin in (([weather], None), (["-"], '{"type": "cycle", "n": 301}')):
        here, there = report(*arguments, stdin=stdin), report(*arguments, stdin=stdin, **remote)
        assert here | {"seconds": 0} == there | {"seconds": 0}
    assert len(report(weather, "--vary", "chain.laziness=0,0.5", **remote)["points"]) == 2
    refusals = [analyze(weather, "--type", "rates", **where) for where in ({}, remote)]
    assert {(result.exit_code, result.stderr) for result in refusals} == {(3, refusals[0].stderr)}


def test_a_server_that_will_not_serve(guarded, weather):
    for url, words in ((guarded.url, "--token"), (f"http://127.0.0.1:{free_port()}", "Cannot reach")):
        result = analyze(weather, "--server", url)
        assert (result.exit_code, words in result.stderr) == (5, True)
