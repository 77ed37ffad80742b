"""A real Gitea on loopback, and what people do on it."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx2

from tests.support.daemon import eventually

PROGRAM = shutil.which("gitea")  # before a test narrows the PATH
_PASSWORD = "only-for-tests-1"
_SETTINGS = """
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$32
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@contextmanager
def gitea():
    """Yields its address. Gitea refuses to run as root, so root runs it as nobody."""
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory() as name, socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, folder = free.getsockname()[1], Path(name)
        free.close()
        (folder / "app.ini").write_text(_SETTINGS.format(user=user.pw_name, port=port))
        for path in (folder, folder / "app.ini"):
            os.chown(path, user.pw_uid, -1)
        command = [PROGRAM, "--config", folder / "app.ini", "--work-path", folder]
        options = {
            "cwd": folder,
            "user": user.pw_uid,
            "env": {"HOME": name, "USER": user.pw_name, "PATH": os.defpath},
        }
        subprocess.run([*command, "migrate"], check=True, **options)
        first = [
            "--username",
            "admin1",
            "--password",
            _PASSWORD,
            "--email",
            "admin1@example.invalid",
            "--admin",
        ]
        subprocess.run(
            [*command, "admin", "user", "create", *first, "--must-change-password=false"],
            check=True,
            **options,
        )
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                site = f"http://127.0.0.1:{port}"
                eventually(lambda: _answers(site))
                for login in ("owner", "bot", "writer", "stranger"):
                    fields = {
                        "email": f"{login}@example.invalid",
                        "password": _PASSWORD,
                        "must_change_password": False,
                    }
                    _call(site, "admin1", "POST", "/admin/users", username=login, **fields)
                yield site
            finally:
                server.kill()


def _answers(site):
    with suppress(httpx2.HTTPError):
        return httpx2.get(f"{site}/api/v1/version").is_success
    return False


def _call(site, by, method, path, /, **fields):
    response = httpx2.request(
        method, f"{site}/api/v1{path}", json=fields or None, auth=(by, _PASSWORD), timeout=60
    )
    assert response.is_success, response.text
    return response.json() if response.content else None


class Repository:
    token_variable = "GITEA_TOKEN"

    def __init__(self, site):
        self.site, self.name = (
            site,
            _call(site, "owner", "POST", "/user/repos", name=f"calc-{uuid4().hex[:8]}")["full_name"],
        )
        self.url = f"{site}/{self.name}"
        self.push_url = self.url.replace("//", f"//owner:{_PASSWORD}@") + ".git"
        for login, permission in (("bot", "admin"), ("writer", "write")):
            self.call("PUT", f"collaborators/{login}", permission=permission)
        self._label = self.call("POST", "labels", name="hive", color="#ffcc00")["id"]
        self.token, self.reading_token = self.token_of("bot", "write"), self.token_of("bot", "read")
        self.variables = {"GITEA_URL": site, "GITEA_TOKEN": self.token}

    def token_of(self, login, level):
        scopes = [f"{level}:repository", f"{level}:issue"]
        return _call(self.site, login, "POST", f"/users/{login}/tokens", name=uuid4().hex, scopes=scopes)[
            "sha1"
        ]

    def call(self, method, path, by="owner", /, **fields):
        return _call(self.site, by, method, f"/repos/{self.name}/{path}", **fields)

    def open_issue(self, title, body, by="writer"):
        return self.call("POST", "issues", by, title=title, body=body)["number"]

    def edit(self, number, by="owner", **fields):
        self.call("PATCH", f"issues/{number}", by, **fields)

    def label(self, number, by="writer"):
        self.call("DELETE", f"issues/{number}/labels", by)
        self.call("POST", f"issues/{number}/labels", by, labels=[self._label])

    def say(self, number, body, by="writer"):
        self.call("POST", f"issues/{number}/comments", by, body=body)

    def open_pull(self, title, body, head, base="main", by="writer"):
        return self.call("POST", "pulls", by, title=title, body=body, head=head, base=base)["number"]

    def review(self, number, body, line="", by="writer"):
        comments = [{"path": "calc.py", "new_position": 5, "body": line}] * bool(line)
        self.call("POST", f"pulls/{number}/reviews", by, body=body, event="COMMENT", comments=comments)

    def set_status(self, commit, state, context, description):
        self.call("POST", f"statuses/{commit}", state=state, context=context, description=description)

    def comments(self, number):
        return [
            each["body"]
            for each in self.call("GET", f"issues/{number}/comments")
            if each["user"]["login"] == "bot"
        ]

    def statuses(self, commit):
        return {
            each["context"]: each["status"]
            for each in self.call("GET", f"commits/{commit}/status")["statuses"] or ()
        }

    def pulls(self):
        return self.call("GET", "pulls?state=all&sort=oldest")
