"""Confinement by macOS's Seatbelt. It has never been run on macOS."""

from hive.i18n import tr
from hive.workspace.sandbox.base import Job, Policy, Sandbox
from hive.workspace.sandbox.view import view_of

_BASE = """
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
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

    def _confine(self, job: Job, policy: Policy) -> Job:
        view = view_of(policy)
        rules = [_BASE, _NETWORK if policy.network else _LOOPBACK]
        parameters = []
        # Paths travel as parameters, so that none is ever read as part of the profile.
        for number, path in enumerate(view.readable + view.writable):
            more = " file-write* network-bind network-outbound" if path in view.writable else ""
            rules.append(f'(allow file-read* file-map-executable{more} (subpath (param "P{number}")))')
            parameters += ["-D", f"P{number}={path}"]
        wrapper = ["/usr/bin/sandbox-exec", "-p", "\n".join(rules), *parameters]
        return {**job, "argv": [*wrapper, "/bin/sh", "-c", 'exec "$@"', "sh", *job["argv"]]}
