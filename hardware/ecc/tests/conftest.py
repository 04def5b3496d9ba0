import pytest
from power.device import Device


@pytest.fixture(scope="session")
def device():
    return Device()
