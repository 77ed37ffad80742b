"""Where the scheduler is, and how its members prove who they are."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.install import require_extra
from hive.settings.paths import hive_home
from hive.settings.schema import Cluster

if TYPE_CHECKING:
    from distributed import Security

DEFAULT_PORT = 8786
_FILES = ("ca_file", "cert_file", "key_file")


@dataclass(frozen=True)
class ClusterAccess:
    host: str
    port: int
    files: tuple[Path, ...]  # the authority, this member's certificate and its key; none for plain TCP

    @property
    def protocol(self) -> str:
        return "tls" if self.files else "tcp"

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.protocol}://{host}:{self.port}"

    def security(self) -> "Security":
        from distributed import Security

        options: dict[str, object] = {"require_encryption": bool(self.files)}
        if self.files:
            authority, certificate, key = map(str, self.files)
            options["tls_ca_file"] = authority
            for role in ("client", "scheduler", "worker"):
                options |= {f"tls_{role}_cert": certificate, f"tls_{role}_key": key}
        return Security(**options)


def access_to(cluster: Cluster) -> ClusterAccess:
    """Raises UsageError for a section that is incomplete, or that would cross a network unprotected."""
    if not cluster.scheduler:
        raise UsageError(tr("No cluster is set up. Set cluster.scheduler in hive.json, as tls://HOST:8786."))
    scheme, host, port = _parts(cluster.scheduler)
    given = [name for name in _FILES if getattr(cluster, name)]
    if scheme == "tls" or (given and not scheme):
        return ClusterAccess(host, port, _tls_files(cluster))
    if not _is_loopback(host):
        raise UsageError(
            tr(
                "Plain TCP to {host} is refused: whoever reached the cluster could run code on all its machines. "
                "In hive.json, use tls:// and set cluster.ca_file, cluster.cert_file and cluster.key_file.",
                host=host,
            )
        )
    if given:
        raise UsageError(
            tr("cluster.{name} is set, so cluster.scheduler must begin with tls://.", name=given[0])
        )
    return ClusterAccess(host, port, ())


def check_cluster(cluster: Cluster) -> None:
    """To be called before any module that imports Dask is loaded."""
    access_to(cluster)
    require_extra("cluster", "distributed")


def _parts(address: str) -> tuple[str, str, int]:
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        extras = url.username or url.path.strip("/") or url.query or url.fragment
        if url.scheme in ("", "tcp", "tls") and url.hostname and url.port != 0 and not extras:
            url.hostname.encode("idna")
            return url.scheme, url.hostname, url.port or DEFAULT_PORT
    except ValueError:
        pass
    raise UsageError(tr("cluster.scheduler in hive.json must look like tls://HOST:8786."))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls_files(cluster: Cluster) -> tuple[Path, ...]:
    paths = []
    for name in _FILES:
        if not (written := getattr(cluster, name)):
            raise UsageError(tr("Mutual TLS needs cluster.{name}. Set it in hive.json.", name=name))
        paths.append(path := hive_home() / Path(written).expanduser())
        if not path.is_file():
            raise UsageError(tr("cluster.{name} names {path}, which is not a file.", name=name, path=path))
    try:
        # The empty password keeps OpenSSL from asking for one on the terminal.
        ssl.create_default_context(cafile=paths[0]).load_cert_chain(paths[1], paths[2], password="")
    except OSError as error:
        raise UsageError(
            tr(
                "The cluster's TLS files do not load ({error}). "
                "They must be PEM, and the key must be the certificate's own, with no password.",
                error=error,
            )
        ) from error
    return tuple(paths)
