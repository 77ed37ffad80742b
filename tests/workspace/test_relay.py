import base64
import json
import os
import socket
import socketserver
import sys
import threading
from contextlib import ExitStack
from itertools import takewhile

import pytest

from hive.errors import Stopped
from hive.settings.load import load_settings
from hive.settings.paths import settings_file
from hive.workspace.sandbox import Policy, relay, toolchain_paths, web_proxy
from tests.support.sandboxes import ISOLATED, python, sandbox_named

isolated = pytest.mark.parametrize("sandbox", ISOLATED, indirect=True)
OK = b"HTTP/1.1 200 OK\r\n\r\n"

ASK = """
import os, socket
def ask(host, port, message):
    try:
        with socket.create_connection((host, port), 20) as link:
            link.sendall(message)
            link.shutdown(socket.SHUT_WR)
            return link.makefile("rb").read().decode()
    except OSError:
        return "closed"
def proxy(message):
    host, port = os.environ["HTTPS_PROXY"].removeprefix("http://").split(":")
    return ask(host, int(port), message.encode() + b"\\r\\n\\r\\n")
"""


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Names under .test lead to this test's servers, and nothing else is looked up."""
    real = socket.getaddrinfo

    def lookup(host, *rest, **options):
        if host not in ("localhost", "127.0.0.1") and not host.endswith(".test"):
            raise socket.gaierror(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def sandbox(request):
    return sandbox_named(getattr(request, "param", "landlock"))


@pytest.fixture
def run(sandbox, tmp_path):
    def run(code, env=None, **options):
        policy = Policy(readable=toolchain_paths(sys.executable), **options)
        finished = sandbox.run(python(ASK + code), cwd=tmp_path, env=env or {}, policy=policy)
        assert finished.ok, finished.output
        return finished.stdout

    return run


@pytest.fixture
def serve():
    """Starts a server that records a request's head, gives the reply, and then echoes if asked to."""

    def serve(reply=b"", *, echo=False):
        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                if reply:
                    heard.append(b"".join(takewhile(bytes.strip, self.rfile)).decode())
                    self.wfile.write(reply)
                if echo:
                    self.wfile.write(self.rfile.read())

        heard = []
        server = cleanup.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        cleanup.callback(server.shutdown)
        return server.server_address[1], heard

    with ExitStack() as cleanup:
        yield serve


@pytest.fixture
def web(monkeypatch):
    """Makes a server of the test's own count as one on the web."""

    def web(port):
        monkeypatch.setattr(web_proxy, "WEB_PORTS", (port,))
        monkeypatch.setattr(web_proxy, "is_forbidden", lambda *_: False)

    return web


@isolated
def test_only_the_named_host_and_port_are_reached(run, serve):
    (first, _), (second, _), (third, _) = (serve(echo=True) for _ in range(3))
    places = [("localhost", first), ("127.0.0.1", first), ("db.test", second)]
    places += [("localhost", second), ("db.test", first), ("localhost", third)]
    code = f"print(*(ask(*place, b'hi') for place in {places}))"
    hosts = (f"localhost:{first}", f"127.0.0.1:{first}", f"DB.test:{second}")
    assert run(code, hosts=hosts).split() == ["hi"] * 3 + ["closed"] * 3


@isolated
def test_addresses_low_ports_and_shared_ports_keep_their_names(run, serve, monkeypatch):
    port, _ = serve(echo=True)
    asked, connect = [], relay.connect

    def to_the_test_server(hosts, number):
        asked.append((*hosts, number))
        return connect(["127.0.0.1"], port)

    monkeypatch.setattr(relay, "connect", to_the_test_server)
    places = [("192.0.2.7", 5432), ("192.0.2.8", 5432), ("a.test", 443), ("b.test", 443)]
    places += [("2001:db8::7", 5432)] if os.path.exists("/proc/net/if_inet6") else []  # noqa: PTH110
    hosts = tuple(f"[{host}]:{number}" if ":" in host else f"{host}:{number}" for host, number in places)
    output = run(f"print(*(ask(*place, b'hi') for place in {places}))", hosts=hosts, unprivileged=True)
    assert (output.split(), asked) == (["hi"] * len(places), places)


def test_large_and_many_transfers_arrive_whole(run, serve, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CONNECTIONS", 2)
    port, _ = serve(echo=True)
    code = f"""
from concurrent.futures import ThreadPoolExecutor
sent = [os.urandom(1 << 20).hex() for _ in range(5)]
print(list(ThreadPoolExecutor(5).map(lambda text: ask("localhost", {port}, text.encode()), sent)) == sent)
"""
    assert run(code, hosts=(f"localhost:{port}",)) == "True\n"


@isolated
def test_the_relay_leaves_nothing_open_on_either_side(run, serve):
    def descriptors():
        return set(os.listdir("/proc/self/fd"))  # noqa: PTH208

    with socket.create_server(("127.0.0.1", 0)) as mute:
        port = mute.getsockname()[1]
        before = descriptors()
        code = (
            f"print(*os.listdir('/proc/self/fd')); socket.create_connection(('localhost', {port})).send(b'x')"
        )
        assert run(code, hosts=(f"localhost:{port}",), proxied=True).split() == ["0", "1", "2", "3"]
        for thread in threading.enumerate():
            if thread.name == "sandbox-relay":
                thread.join(30)
        assert descriptors() <= before


@isolated
def test_a_command_does_not_run_when_its_opening_cannot_be_made(sandbox, tmp_path):
    policy = Policy(writable=(tmp_path,), hosts=("localhost:70000",))
    with pytest.raises(Stopped, match="could not start"):
        sandbox.run(["/bin/sh", "-c", "echo > ran"], cwd=tmp_path, env={}, policy=policy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "entry", ["db", "db:0", "db:65536", "*:443", "postgres://db:5432", "db:1\n", "a b:1", "::1:80", 5432]
)
def test_a_wrong_host_is_explained_and_opens_nothing(entry, hermes_home):
    def load(*hosts):
        settings_file().parent.mkdir(parents=True, exist_ok=True)
        settings_file().write_text(json.dumps({"sandbox": {"hosts": hosts}}))
        return load_settings(warnings.append).sandbox.hosts

    warnings = []
    right = ("localhost:5432", "db.internal:65535", "10.0.0.5:1", "[fd00::5]:80")
    assert (load(*right), warnings) == (right, [])
    assert load(entry) == ()
    assert "sandbox.hosts" in warnings[0]
    assert isinstance(entry, int) or '"localhost:5432"' in warnings[0]


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 127.8.8.8 0.0.0.0 :: ::1 ::ffff:127.0.0.1 169.254.169.254 ::ffff:169.254.0.1 fe80::1%eth0 "  # noqa: SIM905
    "224.0.0.1 fd00:ec2::254 10.1.1.1 ::ffff:10.1.1.1 2001:db8:0::1".split(),
)
def test_this_machine_and_its_link_are_forbidden(address):
    assert web_proxy.is_forbidden(address, ["10.1.1.1", "2001:db8::1", "fe80::2%eth0"])


@pytest.mark.parametrize("address", ["10.1.1.2", "192.168.0.9", "192.0.2.1", "fd12::1"])
def test_a_private_mirror_is_not_forbidden(address):
    assert not web_proxy.is_forbidden(address, ["10.1.1.1"])


@isolated
def test_the_proxy_carries_requests_and_tunnels(run, serve, web):
    port, heard = serve(OK + b"page", echo=False)
    web(port)
    code = f"""
import urllib.request
print(urllib.request.urlopen("http://web.test:{port}/a?b=c").read().decode())
print(proxy("CONNECT web.test:{port} HTTP/1.1\\r\\n\\r\\nthrough the tunnel").split()[-1])
own = socket.create_server(("127.0.0.1", {port}))
socket.create_connection(own.getsockname())
"""
    assert run(code, proxied=True).split() == ["page", "page"]
    assert heard[0].startswith(f"GET /a?b=c HTTP/1.1\r\nHost: web.test:{port}\r\n")
    assert heard[1] == "through the tunnel\r\n"


def test_the_proxy_refuses_this_machine_by_any_name(run, serve, monkeypatch):
    port, heard = serve(OK)
    monkeypatch.setattr(web_proxy, "WEB_PORTS", (port,))
    requests = [f"CONNECT {host}:{port} HTTP/1.1" for host in ("127.0.0.1", "localhost", "web.test")]
    requests.append(f"GET http://web.test:{port}/ HTTP/1.1")
    assert (
        run(f"print(*(proxy(each).split()[1] for each in {requests}))", proxied=True).split() == ["403"] * 4
    )
    assert not heard


def test_the_proxy_refuses_other_ports_and_malformed_requests(run, serve, web):
    (port, heard), (other, also_heard) = serve(OK), serve(OK)
    web(port)
    requests = {
        f"CONNECT web.test:{other} HTTP/1.1": "403",
        f"CONNECT unknown.invalid:{port} HTTP/1.1": "502",
        f"TRACE http://web.test:{port}/ HTTP/1.1": "400",
        f"GET http://web.test:{port}/ HTTP/1.1\r\nA: b\nGET /second": "400",
        f"POST http://web.test:{port}/ HTTP/1.1\r\nTransfer-Encoding: chunked": "411",
        "GET http://web.test:port/ HTTP/1.1": "400",
        "GET /relative HTTP/1.1": "400",
        "字": "400",
    }
    output = run(f"print(*(proxy(each).split()[1] for each in {list(requests)}))", proxied=True)
    assert (output.split(), heard, also_heard) == (list(requests.values()), [], [])


def test_the_users_proxy_gets_its_credentials_and_the_command_does_not(run, serve, monkeypatch):
    port, heard = serve(OK, echo=True)
    url = f"http://me:hunter%402@127.0.0.1:{port}"
    monkeypatch.setenv("HTTPS_PROXY", url)
    code = r"print(proxy('CONNECT mirror.invalid:443 HTTP/1.1\r\n\r\nhello'), os.environ)"
    output = run(code, env={"HTTPS_PROXY": url, "all_proxy": url, "npm_config_proxy": url}, proxied=True)
    assert "hello" in output and "hunter" not in output
    assert heard[0].startswith("CONNECT mirror.invalid:443 ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:hunter@2').decode()}" in heard[0]
    assert " 403 " in run("print(proxy('CONNECT web.test:443 HTTP/1.1'))", proxied=True)
    assert len(heard) == 1


def test_an_error_page_of_the_users_proxy_is_held_back(run, serve, monkeypatch):
    port, _ = serve(b"HTTP/1.1 503 No\r\n\r\nYou sent hunter2")
    monkeypatch.setenv("http_proxy", f"me:hunter2@127.0.0.1:{port}")
    output = run("print(proxy('GET http://mirror.invalid/ HTTP/1.1'))", proxied=True)
    assert " 503 " in output and "hunter2" not in output
