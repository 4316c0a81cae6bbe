import contextlib
import csv
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

import evidax
from evidax_service.cli.app import build
from evidax_service.cli.commands import COMMANDS
from tests.service.servers import EVIDAX

TABLE = 'id,tvalue,N\n007,2.31,50\n"a, b",1000,900\n\x1b[2J[bold],2,1\n'


def run(*arguments):
    command = [*EVIDAX, *map(str, arguments)]
    return subprocess.run(command, input=TABLE, capture_output=True, text=True, timeout=120)


def test_a_pipe_gets_every_row_and_column_here_and_through_a_server(ttest_server):
    here = run("ttest", "-", "--gradient", "--scale", 1)
    first, huge, bad = csv.DictReader(here.stdout.splitlines())
    expected = evidax.ttest(2.31, 50, prior=evidax.Cauchy(1), gradient=True)
    assert list(first) == ["id", "tvalue", "N", "log_bf10", "bf10", "dlog_bf10_dscale", "status"]
    assert (first["id"], float(first["log_bf10"])) == ("007", expected.log_bf10)
    assert (huge["id"], huge["bf10"][-6:]) == ("a, b", "e+1366")
    assert (here.returncode, bad["status"]) == (0, "n1_too_small")
    for said in ("t = 'tvalue'", "one sample or paired", "scale 1 ", "1 of 3 rows"):
        assert said in here.stderr

    remote = run("ttest", "-", "--gradient", "--scale", 1, "--server", ttest_server.address)
    assert (remote.stdout, remote.stderr) == (here.stdout, here.stderr)


def test_strict_fails_and_writes_nothing(tmp_path, ttest_server):
    failed = run(
        "ttest", "-", "--strict", "-o", tmp_path / "o.csv", "--server", ttest_server.address
    )
    assert (failed.returncode, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize("name", ["studies.csv", "link.csv"])
def test_the_input_is_never_replaced(tmp_path, name):
    (path := tmp_path / "studies.csv").write_text(studies := "d,se\n0.4,0.2\n0.1,0.1\n")
    (tmp_path / "link.csv").symlink_to(path)
    failed = run("meta", path, "-o", tmp_path / name)
    assert (failed.returncode, path.read_text()) == (2, studies)
    assert "is the input" in failed.stderr


def started(*arguments, **streams):
    """The command with more rows than it reads at once, and its input still open."""
    process = subprocess.Popen([*EVIDAX, *map(str, arguments)], stdin=subprocess.PIPE, **streams)
    process.stdin.write(b"t,n,note\n" + (b"2,30," + b"x" * 200 + b"\n") * 50_000)
    process.stdin.flush()
    return process


def test_sigterm_leaves_no_draft(tmp_path, ttest_server):
    output = tmp_path / "out.csv"
    with started("ttest", "-", "-o", output, "--server", ttest_server.address) as process:
        while not any(tmp_path.glob("*/out.csv")) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert (process.wait(60), list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


def test_a_closed_pipe_ends_the_command_quietly(ttest_server):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("ttest", "-", "--server", ttest_server.address, **pipes) as process:
        process.stdin.close()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet"])
def test_a_file_that_cannot_be_written_gets_one_line(tmp_path, ttest_server, suffix):
    (path := tmp_path / f"out.{suffix}").symlink_to("/dev/full")
    failed = run("ttest", "-", "-o", path, "--server", ttest_server.address)
    assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("arguments", [[], ["meta"], ["lr-asymptotic"]])
def test_help_survives_a_narrow_encoding(arguments):
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    shown = subprocess.run([*EVIDAX, *arguments, "--help"], env=environment, capture_output=True)
    assert (shown.returncode, shown.stderr) == (0, b"")


def test_a_terminal_gets_words_and_no_control_characters(ttest_server):
    screen, terminal = pty.openpty()
    command = [*EVIDAX, "ttest", "-", "--server", ttest_server.address]
    subprocess.run(command, input=TABLE.encode(), stdout=terminal, check=True, timeout=120)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", 0) as file, contextlib.suppress(OSError):
        while more := file.read(4096):
            shown += more
    assert b"anecdotal for H1" in shown
    assert b"[bold]" in shown
    assert b"\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ttest", "missing.csv"], "missing.csv: No such file"),
        (["ttest", "-", "--scale", "-1"], "--scale: must be at least"),
        (["ttest", "-", "--column", "t"], "QUANTITY=HEADER"),
        (["ttest", "-", "--separator", "ab"], "--separator: must be"),
        (["ttest", "-", "--average"], "--average: would be ignored"),
        (["sensitivity", "-", "--analysis", "binomial"], "prior scale"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    failed = run(*arguments)
    assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)
    assert message in failed.stderr


@pytest.mark.parametrize("command", [*COMMANDS, "serve"])
def test_every_command_has_its_help(command):
    result = CliRunner().invoke(build([command]), [command, "--help"])
    assert result.exit_code == 0
    assert "--device" in result.output
    assert command in ("serve", "sensitivity") or "to a row" in result.output
