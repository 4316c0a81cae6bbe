import pytest

from evidax_service import Client
from tests.service.servers import Server


@pytest.fixture(scope="session")
def ttest_server():
    with Server("--analyses", "ttest") as server:
        server.wait_for("serving")
        yield server


@pytest.fixture
def client(ttest_server):
    with Client(ttest_server.address) as client:
        yield client
