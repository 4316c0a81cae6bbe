"""Every example in the manual runs. They share a process, and so its traced kernels."""

import gc
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import grpc
from google.protobuf import json_format

from tests.service.servers import EVIDAX, Server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ADDRESS = "127.0.0.1:50051"
# Lines that set up the project, or that need Docker or a cluster.
NOT_RUN = {"make", "pip", "docker", "kubectl"}


def blocks(language):
    for page in PAGES:
        for code in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S):
            yield page, code


def shell_lines(wanted=lambda page: True):
    for page, code in blocks("sh"):
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if wanted(page) and words and words[0] not in NOT_RUN:
                yield line, words


def python_blocks(address):
    import jax

    for page, code in blocks("python"):
        exec(compile(code.replace(ADDRESS, address), page.name, "exec"), {})
        jax.config.update("jax_enable_x64", False)


def scripts(address):
    for script in sorted(ROOT.glob("docs/examples/*.py")):
        sys.argv = [str(script)]
        runpy.run_path(str(script), run_name="__main__")


def commands(address):
    from evidax_service.cli.app import build

    for line, (program, *arguments) in shell_lines(lambda page: page.name != "deployment.md"):
        arguments = [argument.replace(ADDRESS, address) for argument in arguments]
        if program == "grpcurl":
            call_as_grpcurl_would(*arguments)
        elif program != "evidax":
            subprocess.run(line, shell=True, check=True)
        elif arguments[0] == "serve":
            assert Server(*arguments[1:], "--port", 0).stop() == 0, line
        else:
            assert not build(arguments)(arguments, standalone_mode=False), line


def call_as_grpcurl_would(plaintext, data_flag, data, address, path):
    from evidax_service.wire.schema import METHODS

    assert (plaintext, data_flag) == ("-plaintext", "-d")
    (method,) = (method for method in METHODS.values() if method.path == f"/{path}")
    with grpc.insecure_channel(address) as channel:
        request = json_format.Parse(data, method.request()).SerializeToString()
        assert not method.response.FromString(channel.unary_unary(method.path)(request)).problems


def test_the_examples_run(tmp_path, ttest_server):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    command = [sys.executable, __file__, ttest_server.address]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_the_secrets_of_the_compose_example_admit_its_client(tmp_path):
    *setup, (_, (_, *client)) = shell_lines(lambda page: page.name == "deployment.md")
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
    for page, output in blocks("text"):
        assert not re.search(r"^(\$ )?evidax ", output, re.M), page.name


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


if __name__ == "__main__":
    from evidax_service.process import start_jax

    warnings.simplefilter("error", DeprecationWarning)
    start_jax("cpu")
    gc.set_threshold(100_000)
    address = sys.argv[1]
    for examples in (commands, python_blocks, scripts):
        examples(address)
