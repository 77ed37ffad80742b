import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from hive.errors import Stopped
from hive.workspace.sandbox import UNCONFINED, Policy, find_sandbox, toolchain_paths, view
from hive.workspace.sandbox.seatbelt import Seatbelt
from tests.support.sandboxes import CONFINED, ISOLATED, python, sandbox_named

confined = pytest.mark.parametrize("sandbox", CONFINED, indirect=True)
isolated = pytest.mark.parametrize("sandbox", ISOLATED, indirect=True)


@pytest.fixture
def sandbox(request):
    return sandbox_named(request.param)


@pytest.fixture
def tree(hermes_home):
    """A task's tree where it really lies: under the keys, and next to the build's records."""
    build = hermes_home / "hive/workspaces/b1"
    (build / "trees/T1").mkdir(parents=True)
    (build / "checkpoint.json").write_text("private")
    (hermes_home / ".env").write_text("private")
    return build / "trees/T1"


@pytest.fixture
def run(sandbox, tree):
    def run(command, readable=(), using=sandbox, **limits):
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        policy = Policy(writable=(tree,), readable=(*toolchain_paths(argv[0]), *readable), **limits)
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tree), "TMPDIR": str(tree)}
        return using.run(argv, cwd=tree, env=env, policy=policy)

    return run


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "shelf").mkdir()
    (tmp_path / "shelf/book").write_text("words")
    return tmp_path / "shelf"


@confined
def test_ordinary_work_in_the_tree_succeeds(run, tree):
    finished = run(
        "git init -q && mkdir a b && echo hi > a/f && ln a/f b/g && mv a b && chmod +x b/g && rm b/a/f"
    )
    assert finished.ok, finished.output
    assert (tree / "b/g").read_text() == "hi\n"


@confined
def test_keys_and_records_are_unreadable(run, hermes_home):
    attempts = [
        f"cat {hermes_home}/.env",
        "cat ../../checkpoint.json",
        "ln -sf ../../checkpoint.json soft; cat soft",
        "ln -f ../../checkpoint.json hard; cat hard",
        f"cat /proc/self/root{hermes_home}/.env",
    ]
    script = "; ".join(attempts)
    assert "private" not in run(script).stdout
    assert "checkpoint" not in run("ls ../..").stdout
    assert run(script, using=UNCONFINED).stdout == "private" * len(attempts)


@confined
def test_another_process_keeps_its_environment_to_itself(run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, "WORD": "private"}) as other:
        assert "private" not in run(f"cat /proc/{other.pid}/environ").stdout
        assert "private" in run(f"cat /proc/{other.pid}/environ", using=UNCONFINED).stdout


@confined
def test_nothing_outside_the_tree_changes(run, tree, shelf, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")}

    before = contents()
    script = (
        f"echo x > ../new; echo x > ../../checkpoint.json; cd {shelf}; echo x >> book; touch new; rm book"
    )
    assert run(script + "; cat book", readable=(shelf,)).stdout == "words"
    assert contents() == before


@isolated
def test_permissions_outside_the_tree_cannot_change(run, shelf, hermes_home):
    files = [shelf / "book", hermes_home / ".env"]
    before = [file.stat().st_mode for file in files]
    run(f"chmod 777 {files[0]} {files[1]}", readable=(shelf,))
    assert [file.stat().st_mode for file in files] == before


@confined
def test_not_even_root_can_make_a_readable_folder_writable(run, shelf):
    code = """
import ctypes, sys
libc = ctypes.CDLL(None)
print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapEff", "NoNewPrivs"))])
libc.unshare(0x10020000)  # a user and a mount namespace of its own
libc.mount(None, sys.argv[1].encode(), None, 0x1020, None)  # remount, without the read-only flag
open(sys.argv[1] + "/book", "w")
"""
    finished = run(python(code, shelf), readable=(shelf,))
    assert (finished.stdout, finished.ok) == ("0000000000000000 1\n", False)
    assert (shelf / "book").read_text() == "words"


@confined
def test_a_folder_can_be_named_through_a_link_or_be_missing(run, shelf, tmp_path):
    (tmp_path / "link").symlink_to("shelf")
    assert run(f"cat {tmp_path}/link/book", readable=(tmp_path / "link", tmp_path / "gone")).stdout == "words"


@confined
def test_a_link_left_in_the_tree_opens_nothing_up(run, tree, hermes_home):
    assert run(f"ln -s {hermes_home} node_modules; ln -s loop/loop loop").ok
    assert run("cat node_modules/.env", readable=(tree / "node_modules", tree / "loop")).stdout == ""


@pytest.fixture(params=["tcp", "udp", "unix", "abstract"])
def listener(request):
    """A socket of the test's own, outside the sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        family, kind, address = {
            "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "unix": (socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/socket"),
            "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid.uuid4()}"),
        }[request.param]
        with socket.socket(family, kind) as server:
            server.bind(address)
            server.setblocking(False)
            if kind == socket.SOCK_STREAM:
                server.listen()
            yield request.param, server


def reaches(run, server, **options):
    where = f"socket({int(server.family)}, {int(server.type)}); s.connect({server.getsockname()!r})"
    run(python(f"from _socket import socket; s = {where}; s.send(b'x')"), **options)
    try:
        server.accept()[0].close() if server.type == socket.SOCK_STREAM else server.recv(1)
    except BlockingIOError:
        return False
    return True


@confined
def test_the_hosts_sockets_are_out_of_reach(run, sandbox, listener):
    kind, server = listener
    caveat = {"tcp": "use the network", "udp": "UDP|use the network"}.get(kind, "Unix sockets")
    if any(words in " ".join(sandbox.caveats) for words in caveat.split("|")):
        pytest.skip("this kernel cannot enforce it, and the sandbox says so")
    assert not reaches(run, server)
    assert reaches(run, server, using=UNCONFINED)


@confined
def test_the_network_can_be_granted(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert reaches(run, server, network=True)


@confined
def test_a_server_of_its_own_works_or_the_caveats_say_that_it_does_not(run, sandbox):
    code = (
        "import socket as s; own = s.create_server(('127.0.0.1', 0)); s.create_connection(own.getsockname())"
    )
    works = run(python(code)).ok
    assert works != any("server of its own" in caveat for caveat in sandbox.caveats)
    assert works != ("sandbox.allow_tcp" in sandbox.loopback_obstacle())
    assert run(python(code), tcp=True).ok
    assert sandbox.loopback_obstacle(allow_tcp=True) == ""


@isolated
def test_allowing_tcp_opens_nothing_where_a_command_has_its_own_network(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert not reaches(run, server, tcp=True)


@confined
def test_a_proxied_command_never_has_the_hosts_network(run, sandbox):
    if "use the network" in " ".join(sandbox.caveats):
        pytest.skip("this kernel cannot enforce it, and the sandbox says so")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert not reaches(run, server, proxied=True, network=True, tcp=True)


@isolated
def test_an_unprivileged_command_is_a_known_user_who_owns_the_tree(run, tree):
    code = """
import grp, os, pwd
open("made", "w").close()
assert os.geteuid() != 0 and os.stat(".").st_uid == os.geteuid()
pwd.getpwuid(os.geteuid()), grp.getgrgid(os.getegid())
assert not os.access("/etc/passwd", os.W_OK)
"""
    finished = run(python(code), unprivileged=True)
    assert finished.ok, finished.output
    assert (tree / "made").stat().st_uid == os.geteuid()


@confined
def test_pytest_with_multiprocessing_runs_under_the_memory_limit(run, tree):
    (tree / "test_pool.py").write_text(
        "import multiprocessing\n"
        "def test_pool(tmp_path):\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        assert pool.map(abs, [-1]) == [1]\n"
    )
    finished = run([sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"], memory_mb=512)
    assert "1 passed" in finished.stdout, finished.output


@confined
def test_node_runs_under_the_memory_limit(run):
    node = shutil.which("node") or pytest.skip("node is not installed")
    finished = run([node, "-p", "new WebAssembly.Memory({initial: 1}).buffer.byteLength"], memory_mb=512)
    assert finished.stdout == "65536\n", finished.output


@isolated
def test_tmp_and_terminals_are_private_and_work(run):
    name = f"/tmp/{uuid.uuid4()}"
    assert run(python("import os, sys; open(sys.argv[1], 'w'); os.openpty()", name)).ok
    assert not Path(name).exists()


@isolated
def test_a_failure_to_confine_stops_the_build_and_runs_nothing(run, tree, monkeypatch):
    monkeypatch.setattr(view, "_outermost", lambda paths: [*paths, f"{tree}-vanished"])
    with pytest.raises(Stopped, match=r"sandbox could not start.*vanished"):
        run("echo > ran")
    assert not (tree / "ran").exists()


def test_a_bwrap_that_confines_nothing_is_not_trusted(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 0\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_sandbox.__wrapped__("bubblewrap") is None


def test_none_is_unconfined_and_says_so():
    assert find_sandbox("none") is UNCONFINED
    assert not UNCONFINED.confined and UNCONFINED.caveats


def test_a_home_inside_a_system_folder_stays_hidden(tmp_path, monkeypatch, hermes_home, shelf):
    hermes_home.mkdir()
    monkeypatch.setattr(view, "_SYSTEM", str(tmp_path))
    assert view.view_of(Policy()).readable == [str(shelf)]


def test_a_proxied_command_reads_no_mirror_setting_that_holds_a_credential(shelf, monkeypatch):
    (shelf / "pip.conf").write_text("index-url = https://me:secret@mirror.example/simple")
    (shelf / "npmrc").write_text("//mirror.example/:_authToken=secret")
    (shelf / "uv.toml").write_text('index-url = "https://mirror.example/simple"')
    monkeypatch.setattr(view, "_MIRRORS", " ".join(map(str, shelf.glob("[pnu]*"))))

    def seen(**options):
        return {Path(path).name for path in view.view_of(Policy(**options)).readable if str(shelf) in path}

    assert seen(network=True) == {"pip.conf", "npmrc", "uv.toml"}
    assert seen(proxied=True) == {"uv.toml"}


def test_seatbelt_keeps_a_proxied_command_off_the_shared_loopback():
    def profile(**options):
        return Seatbelt()._confine({"argv": ["true"]}, Policy(**options))["argv"][2]

    assert "remote ip" in profile()
    assert "remote ip" not in profile(proxied=True)


def test_seatbelt_takes_paths_as_parameters_and_admits_to_being_untested(tmp_path):
    odd = tmp_path / '") (allow default) ("'
    odd.mkdir()
    argv = Seatbelt()._confine({"argv": ["true"]}, Policy(writable=(odd,)))["argv"]
    assert "allow default" not in argv[2]
    assert any(word.endswith(f"={odd}") for word in argv)
    assert "untested" in Seatbelt().caveats[0]
