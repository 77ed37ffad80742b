"""Confinement by macOS's Seatbelt. It has never been run on macOS."""

from hive.i18n import tr
from hive.workspace.sandbox.base import Invocation, Policy, Sandbox
from hive.workspace.sandbox.view import view_of

_BASE = """
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write-data file-ioctl (literal "/dev/tty") (literal "/dev/dtracehelper"))
; Only the terminals that the command opened itself carry this extension.
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
; dirhelper tells confstr where the user's temporary folder is.
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))
"""
_LOOPBACK = """
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_NETWORK = """
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd"))
"""


class Seatbelt(Sandbox):
    name = "seatbelt"
    confined = True

    @property
    def caveats(self) -> tuple[str, ...]:
        return (
            tr("The macOS sandbox is untested."),
            tr("Commands can reach other servers on 127.0.0.1, and a detached process can outlive them."),
        )

    def _confine(self, invocation: Invocation, policy: Policy) -> Invocation:
        view = view_of(policy)
        # The loopback is the host's, and a proxied command must not reach the services there.
        rules = [_BASE, _NETWORK if policy.network else "" if policy.proxied else _LOOPBACK]
        parameters = []
        # Paths travel as parameters, so that none is ever read as part of the profile.
        for number, path in enumerate(view.readable + view.writable):
            more = " file-write* network-bind network-outbound" if path in view.writable else ""
            rules.append(f'(allow file-read* file-map-executable{more} (subpath (param "P{number}")))')
            parameters += ["-D", f"P{number}={path}"]
        wrapper = ["/usr/bin/sandbox-exec", "-p", "\n".join(rules), *parameters]
        # xcrun, which stands behind git, cc and python3, ignores TMPDIR. Its shared cache names the programs
        # that the user's own commands start, so a command gets a cache of its own instead of that one.
        env = dict(invocation.get("env", {}))
        if "TMPDIR" in env:
            env["xcrun_db"] = f"{env['TMPDIR']}/xcrun_db"
        argv = [*wrapper, "/bin/sh", "-c", 'exec "$@"', "sh", *invocation["argv"]]
        return {**invocation, "env": env, "argv": argv}
