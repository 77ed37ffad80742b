import pytest
import trustme

from hive.cluster.access import access_to
from hive.errors import UsageError
from hive.settings.schema import Cluster
from tests.support.team import IDEA, configure, hive

FILES = {"ca_file": "ca.pem", "cert_file": "cert.pem", "key_file": "key.pem"}


@pytest.fixture
def place(hermes_home, authority):
    (place := hermes_home / "hive").mkdir(parents=True)
    own = authority.issue_cert("member")
    authority.cert_pem.write_to_path(place / "ca.pem")
    own.cert_chain_pems[0].write_to_path(place / "cert.pem")
    own.private_key_pem.write_to_path(place / "key.pem")
    return place


@pytest.mark.parametrize(
    ("written", "files", "meant"),
    [
        ("localhost", {}, "tcp://localhost:8786"),
        ("tcp://[::1]:9000", {}, "tcp://[::1]:9000"),
        ("TLS://Hub.invalid/", FILES, "tls://hub.invalid:8786"),
        ("hub.invalid:9000", FILES, "tls://hub.invalid:9000"),
    ],
)
def test_addresses_as_people_write_them(place, written, files, meant):
    assert access_to(Cluster(scheduler=written, **files)).address == meant


@pytest.mark.parametrize(
    ("written", "files", "complaint"),
    [
        (None, {}, "No cluster"),
        ("hub.invalid", {}, "Plain TCP"),
        ("tcp://0.0.0.0", {}, "Plain TCP"),
        ("tcp://127.0.0.1.invalid", FILES, "Plain TCP"),
        ("tcp://localhost", FILES, "must begin with tls://"),
        ("tls://hub.invalid", {"ca_file": "ca.pem"}, "needs cluster.cert_file"),
        ("tls://hub.invalid", FILES | {"key_file": "gone.pem"}, "not a file"),
        ("tls://hub.invalid", FILES | {"ca_file": "key.pem"}, "do not load"),
        ("http://hub.invalid", FILES, "must look like"),
        ("tls://hub.invalid:port", FILES, "must look like"),
        ("tls://", FILES, "must look like"),
    ],
)
def test_what_is_refused(place, written, files, complaint):
    with pytest.raises(UsageError, match=complaint):
        access_to(Cluster(scheduler=written, **files))


def test_a_key_of_another_certificate_is_refused(place):
    trustme.CA().issue_cert("other").private_key_pem.write_to_path(place / "key.pem")
    with pytest.raises(UsageError, match="the certificate's own"):
        access_to(Cluster(scheduler="tls://hub.invalid", **FILES))


@pytest.mark.parametrize(
    "command",
    [
        ("build", IDEA, "--yes", "--model", "scripted", "--base-url", "http://model.invalid/v1"),
        ("cluster", "scheduler"),
        ("cluster", "worker"),
        ("cluster", "status"),
    ],
)
def test_no_command_crosses_a_network_in_plain_tcp(hermes_home, command):
    configure(hermes_home, cluster={"scheduler": "tcp://hub.invalid:8786"})
    ran = hive(*command)
    assert ran.status == 2 and "Plain TCP to hub.invalid is refused" in ran.stderr
    assert not list(hermes_home.glob("hive/workspaces/*"))
