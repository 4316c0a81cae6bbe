"""The deployment files and the image's health check fit the server."""

import os
import re
import subprocess
import sys
from pathlib import Path

from evidax_service.server.settings import Settings
from tests.service.servers import Server

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_every_variable_in_the_deployment_files_is_a_setting():
    text = "".join(path.read_text() for path in (DEPLOY / "Dockerfile", *DEPLOY.rglob("*.yaml")))
    names = {name.lower() for name in re.findall(r"EVIDAX_(\w+)", text)}
    assert names - Settings.model_fields.keys() == {"cache", "publish"}


def test_a_pod_has_time_for_its_pause_and_its_drain():
    text = (DEPLOY / "kubernetes/cpu/deployment.yaml").read_text()
    grace, pause, drain = (
        int(re.search(rf"{key}\D+(\d+)", text)[1])
        for key in ("terminationGracePeriodSeconds:", "sleep:", "EVIDAX_DRAIN_SECONDS")
    )
    assert grace > pause + drain


def test_the_health_check_passes_only_while_the_server_serves():
    def probe(port):
        command = [sys.executable, "-m", "evidax_service.probe"]
        return subprocess.run(command, env={**os.environ, "EVIDAX_HEALTH_PORT": port}).returncode

    with Server("--analyses", "restrict", "--health-port", 0) as server:
        server.wait_for("serving")
        port = server.listening["health_address"].rpartition(":")[2]
        assert probe(port) == 0
    assert probe(port) == 1
