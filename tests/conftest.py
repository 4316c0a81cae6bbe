import jax
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def x64():
    """Float64 for tests of kernels. All other tests run with it off, as a user's program may."""
    with jax.enable_x64(True):
        yield
