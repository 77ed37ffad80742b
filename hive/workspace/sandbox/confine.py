"""The Linux system calls behind the Landlock backend. The launcher imports this: keep it light."""

# pathlib alone would double the launcher's start-up time.
# ruff: noqa: PTH103, PTH110, PTH112, PTH120, PTH123, PTH208, PTH211

import ctypes
import os
import stat
import struct

_libc = ctypes.CDLL(None, use_errno=True)

# These system calls have the same number on every architecture that Python supports.
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_SET_PDEATHSIG, _CAPBSET_DROP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 24, 36, 38
_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_PID, _NEW_NET = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_NOSUID, _NODEV, _NOEXEC, _BIND, _RECURSIVE, _PRIVATE = 2, 4, 8, 1 << 12, 1 << 14, 1 << 18

# Landlock's rights, and the version of its interface that brought each group.
TRUNCATE_ABI, TCP_ABI, SCOPE_ABI, UNIX_ABI, UDP_ABI = 3, 4, 6, 9, 10
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEVICE, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = {
    1: (1 << 13) - 1,
    2: _REFER,
    TRUNCATE_ABI: _TRUNCATE,
    5: _IOCTL_DEVICE,
    UNIX_ABI: _RESOLVE_UNIX,
}
_NETWORK_RIGHTS = {TCP_ABI: 0b11, UDP_ABI: 0b1100}
_SCOPES = {SCOPE_ABI: 0b11}  # abstract sockets and signals
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = ~(_MAKE_CHAR | _MAKE_BLOCK)
_NOT_FOLDER = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE | _RESOLVE_UNIX

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}
# The new root is put together over a folder that always exists, in a private mount namespace.
_STAGE = "/dev"


def _call(function: str, *arguments: int | str | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    converted = [
        ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) if isinstance(each, str) else each
        for each in arguments
    ]
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        shown = ", ".join(str(each) for each in arguments[:3] if isinstance(each, int | str))
        raise OSError(f"{function}({shown}): {os.strerror(ctypes.get_errno())}")
    return result


def landlock_abi() -> int:
    return max(int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_long(0), 1)), 0)


def adopt_orphans() -> None:
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _call("prctl", _SET_PDEATHSIG, 9, 0, 0, 0)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def enter_namespaces(*, network: bool, seen_as: int | None) -> None:
    """The next child of this process becomes process 1 of a namespace of its own."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USER | _NEW_PID | _NEW_IPC | (0 if network else _NEW_NET))
    settings = {
        "setgroups": "deny",
        "uid_map": f"{seen_as or user} {user} 1",
        "gid_map": f"{seen_as or group} {group} 1",
    }
    for name, value in settings.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(value)
    if not network:
        inet, datagram, set_flags, up = 2, 2, 0x8914, 1
        socket = _call("socket", inet, datagram, 0)
        _call("ioctl", socket, set_flags, struct.pack("16sH22x", b"lo", up))
        os.close(socket)


def join_network(pid: int) -> None:
    """Enter a process's network, with the rights that its maker has there."""
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    get_owner = 0xB701
    owner = _call("ioctl", network, get_owner)
    # For root, bwrap may have made no user namespace.
    if os.fstat(owner).st_ino != os.stat("/proc/self/ns/user").st_ino:  # noqa: PTH116
        _call("setns", owner, _NEW_USER)
    _call("setns", network, _NEW_NET)
    os.close(owner)
    os.close(network)


def send_listeners(places: list[tuple[str, int]], relay: int) -> None:
    """Listen at each address and port of this process's network, and hand the sockets to the relay."""
    import socket

    free_bind, added = 15, {"::1"}
    with socket.socket(fileno=relay) as channel:
        for address, port in places:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            if address == "::1" and not os.path.exists("/proc/self/net/if_inet6"):
                channel.send(b"-")
                continue
            with socket.socket(family) as listener:
                if address not in added and not address.startswith("127."):
                    _add_to_loopback(listener.fileno(), socket.inet_pton(family, address), len(added))
                    added.add(address)
                listener.setsockopt(socket.IPPROTO_IP, free_bind, 1)  # bwrap may still be setting it up
                listener.bind((address, port))
                listener.listen(socket.SOMAXCONN)
                socket.send_fds(channel, [b"+"], [listener.fileno()])


def _add_to_loopback(socket: int, address: bytes, number: int) -> None:
    inet, set_address, loopback = 2, 0x8916, 1
    if len(address) == 4:
        request = struct.pack("16sH2x4s16x", f"lo:{number}".encode(), inet, address)
    else:
        request = struct.pack("16sIi", address, 128, loopback)
    _call("ioctl", socket, set_address, request)


def confine(
    *,
    readable: list[str],
    writable: list[str],
    links: dict[str, str],
    files: dict[str, bytes],
    cwd: str,
    network: bool,
    tcp: bool,
    namespaces: bool,
    abi: int,
    memory_mb: int,
) -> None:
    """Restrict this process and all that it starts, for good."""
    devices = [device for device in _DEVICES if os.path.exists(device)]
    rules = dict.fromkeys([*readable, "/proc"], _READ) | dict.fromkeys([*writable, *devices], _WRITE)
    if namespaces:
        _change_root([*readable, *devices], writable, links, files, cwd, memory_mb)
        rules |= {"/": _READ_DIR} | dict.fromkeys(["/tmp", "/dev/shm", "/dev/pts"], _WRITE)
    elif os.path.isdir("/dev/shm"):
        rules["/dev/shm"] = _WRITE & ~_READ_DIR
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    refused = {} if network or namespaces else dict(_NETWORK_RIGHTS)
    if tcp:
        refused.pop(TCP_ABI, None)
    _restrict(rules, refused, abi)
    _drop_capabilities()


def _change_root(
    readable: list[str],
    writable: list[str],
    links: dict[str, str],
    files: dict[str, bytes],
    cwd: str,
    size: int,
) -> None:
    """Show only the listed paths. Landlock alone would leave chmod, and on most kernels sockets, open."""
    _call("unshare", _NEW_MOUNTS)
    _call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    sources = {path: os.open(path, os.O_PATH) for path in sorted([*readable, *writable])}
    _call("mount", "tmpfs", _STAGE, "tmpfs", _NOSUID | _NODEV, "mode=755")
    for path, kind, flags, options in (
        ("/tmp", "tmpfs", _NOSUID | _NODEV, f"size={size}m"),
        ("/dev/shm", "tmpfs", _NOSUID | _NODEV, f"size={size}m"),
        ("/dev/pts", "devpts", _NOSUID | _NOEXEC, "newinstance,ptmxmode=0666"),
        ("/proc", "proc", _NOSUID | _NODEV | _NOEXEC | 1, None),
    ):
        os.makedirs(_STAGE + path)
        _call("mount", kind, _STAGE + path, kind, flags, options)
    for path, target in (links | _DEVICE_LINKS).items():
        os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
        os.symlink(target, _STAGE + path)
    for number, (path, content) in enumerate(files.items()):
        with open(f"{_STAGE}/.{number}", "wb") as file:
            file.write(content)
        if path in sources:
            os.close(sources.pop(path))
        sources[path] = os.open(file.name, os.O_PATH)
    for path, source in sources.items():
        if stat.S_ISDIR(os.fstat(source).st_mode):
            os.makedirs(_STAGE + path, exist_ok=True)
        elif not os.path.exists(_STAGE + path):
            os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
            os.close(os.open(_STAGE + path, os.O_CREAT))
        _call("mount", f"/proc/self/fd/{source}", _STAGE + path, None, _BIND | _RECURSIVE, None)
        os.close(source)
        if path not in writable:
            at_recursive, read_only = 0x8000, struct.pack("4Q", 1, 0, 0, 0)
            _call("syscall", _MOUNT_SETATTR, -1, _STAGE + path, at_recursive, read_only, len(read_only))
    os.makedirs(_STAGE + cwd, exist_ok=True)
    # A process under chroot may not make a user namespace, so it can never regain the right to leave.
    os.chroot(_STAGE)
    os.chdir("/")


def _restrict(rules: dict[str, int], refused: dict[int, int], abi: int) -> None:
    files, network, scopes = (
        sum(rights for since, rights in table.items() if since <= abi)
        for table in (_FILE_RIGHTS, refused, _SCOPES)
    )
    handled = struct.pack("3Q", files, network, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for path, rights in rules.items():
        place = os.open(path, os.O_PATH)
        if not stat.S_ISDIR(os.fstat(place).st_mode):
            rights &= _NOT_FOLDER
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & files, place), 0)
        os.close(place)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _drop_capabilities() -> None:
    # Only a privileged process can empty its bounding set. For the others, no_new_privs does the job.
    for capability in range(64):
        _libc.prctl(_CAPBSET_DROP, ctypes.c_long(capability), 0, 0, 0)
    version_3 = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    _call("capset", version_3, bytes(24))
