import contextlib
import csv
import os
import pty
import subprocess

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
