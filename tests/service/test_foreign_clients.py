"""Clients that share no code with ours: grpcurl through reflection, and Node.js from the proto."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import evidax
from tests.service.servers import Server

ROOT = Path(__file__).parents[2]
SERVICE = "evidax.v1.EvidaxService"


def close_to(result):
    return pytest.approx(result.log_bf10.tolist(), rel=1e-12)


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


@pytest.fixture(scope="module")
def address():
    with Server("--analyses", "ttest,correlation") as server:
        yield server.address


@pytest.fixture(scope="module")
def grpcurl(request):
    command = [program("grpcurl"), "-plaintext", "-max-time", "120"]
    address = request.getfixturevalue("address")

    def call(target, *messages):
        data = ["-d", " ".join(map(json.dumps, messages))] if messages else []
        arguments = [*command, *data, address, *target.split()]
        return subprocess.run(arguments, capture_output=True, text=True)

    return call


@pytest.fixture(scope="module")
def node(request, tmp_path_factory):
    """What the example in the manual prints, from a copy that leaves the project clean."""
    node, npm, copy = program("node"), program("npm"), tmp_path_factory.mktemp("node")
    for folder in ("proto", "docs/examples/node"):
        shutil.copytree(ROOT / folder, copy / folder)
    example = copy / "docs/examples/node"
    subprocess.run([npm, "install", "--ignore-scripts", "--no-audit"], cwd=example, check=True)
    command = [node, "client.js", request.getfixturevalue("address")]
    lines = subprocess.check_output(command, cwd=example, timeout=120).splitlines()
    return {what: value for line in lines for what, value in json.loads(line).items()}


def responses(call):
    assert call.returncode == 0, call.stderr
    return json.loads("[" + call.stdout.replace("}\n{", "},{") + "]")


def test_grpcurl_finds_the_services_and_their_messages(grpcurl):
    assert {SERVICE, "grpc.health.v1.Health"} <= set(grpcurl("list").stdout.split())
    assert "repeated double n1" in grpcurl("describe evidax.v1.TTestRequest").stdout
    (info,) = responses(grpcurl(f"{SERVICE}/GetInfo"))
    assert info["analyses"] == ["ttest", "correlation"]


def test_grpcurl_gets_the_defaults_for_omitted_fields(grpcurl):
    (response,) = responses(grpcurl(f"{SERVICE}/TTest", {"t": [2.5, 6], "n1": [20]}))
    assert response["log_bf10"] == close_to(evidax.ttest([2.5, 6], 20))


def test_grpcurl_sends_and_gets_nan(grpcurl):
    (response,) = responses(grpcurl(f"{SERVICE}/TTest", {"t": [2.5, "NaN"], "n1": [20]}))
    assert response["log_bf10"] == [close_to(evidax.ttest(2.5, 20)), "NaN"]
    assert [(p["status"], p["rows"]) for p in response["problems"]] == [("t_missing", [1])]


def test_an_explicit_zero_is_not_taken_for_an_omission(grpcurl):
    request = {"t": [2.5], "n1": [20], "posterior": True, "credible_level": 0}
    call = grpcurl(f"{SERVICE}/TTest", request)
    assert "Code: InvalidArgument" in call.stderr
    assert '"field": "credible_level"' in call.stderr  # from the error's details


def test_grpcurl_streams(grpcurl):
    parts = {"ttest": {"t": [6], "n1": [20]}}, {"correlation": {"r": [0.3], "n": [50]}}
    first, second = responses(grpcurl(f"{SERVICE}/ScoreStream", *parts))
    assert first["ttest"]["log_bf10"] == close_to(evidax.ttest([6], 20))
    assert second["correlation"]["log_bf10"] == close_to(evidax.correlation([0.3], 50))


def test_node_gets_the_defaults_for_omitted_fields(node):
    assert node["defaults"] == close_to(evidax.ttest([2.5, 6], 20))


def test_node_sets_options(node):
    expected = evidax.ttest([2.5], 20, 25, prior=evidax.Cauchy(1), alternative="greater")
    assert node["oneSided"] == close_to(expected)


def test_node_sends_and_gets_nan(node):
    assert node["badRow"]["logBf10"] == [close_to(evidax.ttest(2.5, 20)), None]
    assert [(p["status"], p["rows"]) for p in node["badRow"]["problems"]] == [("t_missing", [1])]


def test_node_reads_the_details_of_an_error(node):
    violation = {"field": "n1", "description": "is required"}
    assert node["mistake"] == {"code": "INVALID_ARGUMENT", "fieldViolations": [violation]}


def test_node_streams(node):
    expected = evidax.ttest([6], 20), evidax.correlation([0.3, -0.1], [50, 80])
    assert node["stream"] == [close_to(result) for result in expected]
