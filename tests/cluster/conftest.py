import socket

import pytest
import trustme

from tests.support.cluster import Machine, install_copy


@pytest.fixture(scope="session")
def code(tmp_path_factory):
    return install_copy(tmp_path_factory.mktemp("code"))


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tls://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def machine(tmp_path, code, ready_environment):
    made = []

    def make(name, prefix=()):
        made.append(Machine(tmp_path / name, code, ready_environment, prefix))
        return made[-1]

    yield make
    for each in made:
        each.stop()
