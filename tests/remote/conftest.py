import pytest

from tests.remote.server import HiveServer


@pytest.fixture
def server(request):
    with HiveServer(**getattr(request, "param", {})) as server:
        yield server
