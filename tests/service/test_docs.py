"""Every example in the manual runs, and prints what the text block directly below it shows.

The examples share a process, and so its traced kernels. One with a Monte Carlo result should print
few digits, since draws can differ between processors. The scripts print timings, and are only run.
"""

import contextlib
import gc
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import warnings
from decimal import Decimal
from importlib.metadata import PackageNotFoundError
from pathlib import Path

import grpc
import pytest
from google.protobuf import json_format

import evidax
from tests.service.servers import EVIDAX, Server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ADDRESS = "127.0.0.1:50051"
# Lines that set up the project, or that need Docker or a cluster.
NOT_RUN = {"make", "pip", "docker", "kubectl"}
NUMBER = re.compile(r"(-?(?:\d*\.\d+|\d+)(?:e[-+]?\d+)?)")


class Terminal(io.TextIOWrapper):
    """Standard output as a reader has it: on a terminal, commands print a table in place of CSV."""

    def __init__(self):
        super().__init__(io.BytesIO(), encoding="utf-8", write_through=True)

    def isatty(self):
        return True

    def text(self):
        return re.sub(r"\x1b\[[\d;]*m", "", self.buffer.getvalue().decode())


def blocks(language):
    """Each block's page and code, and the output that the page shows for it, or None."""
    block = rf"^```{language}\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    for page in PAGES:
        for match in re.finditer(block, page.read_text(), re.M | re.S):
            yield page, *match.groups()


def shell_lines(code):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words and words[0] not in NOT_RUN:
            yield line, words


def rounds_to(number, shown):
    last_place = Decimal(1).scaleb(Decimal(shown).as_tuple().exponent)
    return abs(Decimal(number) - Decimal(shown)) <= last_place / 2


def agree(printed, shown):
    """The words are the same, whatever their spacing, and the numbers are as rounded in `shown`."""
    ours, theirs = NUMBER.split(printed), NUMBER.split(shown)
    words = [["".join(part.split()) for part in parts[::2]] for parts in (ours, theirs)]
    return words[0] == words[1] and all(map(rounds_to, ours[1::2], theirs[1::2]))


def run_python(code):
    import jax

    exec(code, {})
    jax.config.update("jax_enable_x64", False)


def run_shell(code):
    from evidax_service.cli.app import build

    for line, (program, *arguments) in shell_lines(code):
        if program == "grpcurl":
            call_as_grpcurl_would(*arguments)
        elif program != "evidax":
            print(subprocess.check_output(line, shell=True, text=True), end="")
        elif arguments[0] == "serve":
            assert Server(*arguments[1:], "--port", 0).stop() == 0, line
        else:
            assert not build(arguments)(arguments, standalone_mode=False), line


def wrong_outputs(address):
    for language, run in (("sh", run_shell), ("python", run_python)):
        for page, code, shown in blocks(language):
            if page.name == "deployment.md":
                continue
            try:
                with contextlib.redirect_stdout(Terminal()) as terminal:
                    run(code.replace(ADDRESS, address))
            except Exception as error:
                error.add_note(f"In {page.name}:\n{code}")
                raise
            printed = terminal.text()
            # A command's output may go unshown; what a Python example prints may not.
            if (shown is not None or language == "python") and not agree(printed, shown or ""):
                yield f"{page.name}:\n{code}\nprints\n{printed}\nbut the page shows\n{shown}"


def run_scripts():
    for script in sorted(ROOT.glob("docs/examples/*.py")):
        sys.argv = [str(script)]
        runpy.run_path(str(script), run_name="__main__")


def call_as_grpcurl_would(plaintext, data_flag, data, address, path):
    from evidax_service.wire.schema import METHODS

    assert (plaintext, data_flag) == ("-plaintext", "-d")
    (method,) = (method for method in METHODS.values() if method.path == f"/{path}")
    with grpc.insecure_channel(address) as channel:
        request = json_format.Parse(data, method.request()).SerializeToString()
        assert not method.response.FromString(channel.unary_unary(method.path)(request)).problems


def test_the_examples_run_and_print_what_the_manual_shows(tmp_path, ttest_server):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    command = [sys.executable, __file__, ttest_server.address]
    paths = os.pathsep.join(str(ROOT / folder) for folder in (".", "core", "service"))
    environment = {**os.environ, "PYTHONPATH": paths, "COLUMNS": "100"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_the_secrets_of_the_compose_example_admit_its_client(tmp_path):
    script = "".join(code for page, code, _ in blocks("sh") if page.name == "deployment.md")
    *setup, (_, (_, *client)) = shell_lines(script)
    (tmp_path / "deploy").mkdir()
    shutil.copy(ROOT / "docs/examples/data/t_tests.csv", tmp_path / "studies.csv")
    subprocess.run(["sh", "-ec", "\n".join(line for line, _ in setup)], cwd=tmp_path, check=True)
    files = {"--tls-cert": "tls.crt", "--tls-key": "tls.key", "--token-file": "token"}
    flags = [f"{flag}={tmp_path}/deploy/secrets/{name}" for flag, name in files.items()]
    with Server("--analyses", "ttest", *flags) as server:
        client = [word.replace("50051", server.address.rpartition(":")[2]) for word in client]
        assert b"log_bf10" in subprocess.check_output([*EVIDAX, *client], cwd=tmp_path)


def test_every_example_is_of_a_kind_that_runs():
    for page in PAGES:
        assert set(re.findall(r"^```(\w+)", page.read_text(), re.M)) <= {"python", "sh", "text"}
    for page, output, _ in blocks("text"):
        assert not re.search(r"^(\$ )?evidax ", output, re.M), page.name


@pytest.mark.parametrize(
    ("printed", "shown", "expected"),
    [
        ("bf10   5.10617\n", "bf10 5.11", True),
        ("[ 1.2e-05 -3. ]", "[1.2e-05 -3.]", True),
        ("bf10 5.12", "bf10 5.11", False),
        ("bf10 -5.11", "bf10 5.11", False),
        ("bf01 5.11", "bf10 5.11", False),
        ("bf10 nan", "bf10 5.11", False),
        ("5.11 0.2", "5.11", False),
        ("1.2e-05", "1.3e-05", False),
    ],
)
def test_outputs_may_differ_in_spacing_and_rounding_alone(printed, shown, expected):
    assert agree(printed, shown) == expected


def test_a_sentence_for_the_paper_takes_its_decimals_from_the_example_above_it():
    for page in PAGES:
        text = page.read_text()
        for sentence in re.finditer(r"(^> .*\n)+", text, re.M):
            example = text[text.rindex("```python", 0, sentence.start()) : sentence.start()]
            known = NUMBER.findall("".join(re.findall(r"```\w+\n(.*?)```", example, re.S)))
            for number in NUMBER.findall(sentence[0].replace("−", "-")):
                found = any(rounds_to(value, number) for value in known)
                assert found or "." not in number, f"{page.name} reports {number}"


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"


def test_the_package_and_its_citation_give_the_project_s_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert evidax.__version__ == version
    assert "__version__" in dir(evidax)
    assert f"version: {version}" in (ROOT / "CITATION.cff").read_text().splitlines()


def test_the_version_is_looked_up_on_use_and_may_be_absent(monkeypatch):
    def not_installed(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr("importlib.metadata.version", not_installed)
    assert not hasattr(evidax, "__version__")


if __name__ == "__main__":
    from evidax_service.process import start_jax

    warnings.simplefilter("error", DeprecationWarning)
    start_jax("cpu")
    gc.set_threshold(100_000)
    wrong = list(wrong_outputs(sys.argv[1]))
    run_scripts()
    sys.exit("\n\n".join(wrong) or 0)
