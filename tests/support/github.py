"""A loopback stand-in for the part of GitHub that HIVE uses, with real git behind it.

tests/forges/test_description.py holds it, and HIVE's requests, to GitHub's published description.
"""

import base64
import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from tests.support.team import git

PAGE = 2  # so that every list has pages
ACCESS = {"owner": "admin", "bot": "admin", "writer": "write", "stranger": "read"}


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class GitHub:
    """It has one repository. `tests.support.gitea.Repository` has the same methods for people's actions."""

    name = "owner/calc"
    token, reading_token = "ghp_8Zq2Lk9Xw4Rt7Yb1Nc5Vd3", "ghp_1Mn6Bv0Cx9Za4Sd7Fg2Hj5"
    token_variable = "GITHUB_TOKEN"

    def __init__(self, folder):
        self.folder, self.exchanges = folder / "github", []
        self.refusals = []  # of (pattern, status, headers, message); each answers one request
        self.bare = self.folder / "owner/calc.git"
        self.bare.mkdir(parents=True)
        git(self.bare, "init", "-q", "--bare", "-b", "main")
        git(self.bare, "config", "http.receivepack", "true")
        self._ids, self._issues, self._lists, self.logs = count(100), {}, defaultdict(list), {}

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner, self.site = self, f"http://127.0.0.1:{self._http.server_port}"
        self.url, self.push_url = f"{self.site}/{self.name}", str(self.bare)
        self.variables = {"GITHUB_SERVER_URL": self.site, "GITHUB_TOKEN": self.token}
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def open_issue(self, title, body, by="writer"):
        number = len(self._issues) + 1
        fields = {"title": title, "body": body, "state": "open", "labels": [], "updated_at": now()}
        self._issues[number] = {"number": number, "user": {"login": by, "type": "User"}, **fields}
        return number

    def edit(self, number, by="owner", **fields):
        self._issues[number] |= fields | {"updated_at": now()}

    def label(self, number, by="writer"):
        self.edit(number, labels=[{"name": "hive"}])
        event = {"event": "labeled", "label": {"name": "hive"}, "actor": {"login": by}, "created_at": now()}
        self._add(f"issues/{number}/events", **event)

    def say(self, number, body, by="writer"):
        self.edit(number)
        return self._add(f"issues/{number}/comments", body=body, user={"login": by, "type": "User"})

    def open_pull(self, title, body, head, base="main", by="writer"):
        number = self.open_issue(title, body, by)
        self._issues[number] |= {"pull_request": {"html_url": f"{self.url}/pull/{number}"}}
        self._lists["pulls"].append((number, head, base))
        return number

    def review(self, number, body, line="", by="writer"):
        review = self._add(f"pulls/{number}/reviews", body=body, state="COMMENTED", user={"login": by})
        if line:
            place = {"path": "calc.py", "diff_hunk": "@@ -1 +1 @@\n+def sub(a, b):"}
            self._add(
                f"pulls/{number}/reviews/{review['id']}/comments", body=line, user={"login": by}, **place
            )

    def set_status(self, commit, state, context, description):
        return self._add(f"commits/{commit}/status", state=state, context=context, description=description)

    def fail_job(self, commit, name, log):
        output = {"title": None, "summary": None, "text": None}
        self.logs[
            self._add(f"commits/{commit}/check-runs", name=name, conclusion="failure", output=output)["id"]
        ] = log

    def comments(self, number):
        return [
            each["body"]
            for each in self._lists[f"issues/{number}/comments"]
            if each["user"]["login"] == "bot"
        ]

    def statuses(self, commit):
        return {each["context"]: each["state"] for each in self._lists[f"commits/{commit}/status"]}

    def pulls(self):
        pulls = []
        for number, head, base in self._lists["pulls"]:
            git(self.bare, "update-ref", f"refs/pull/{number}/head", head)
            ends = {"head": head, "base": base}
            tips = {end: {"ref": ref, "sha": git(self.bare, "rev-parse", ref)} for end, ref in ends.items()}
            issue = {
                name: self._issues[number][name] for name in ("number", "title", "body", "state", "user")
            }
            pulls.append({**issue, **tips, "html_url": f"{self.url}/pull/{number}"})
        return pulls

    def _add(self, path, /, **fields):
        self._lists[path].append(item := {"id": next(self._ids), **fields})
        return item

    def read(self, path, query):
        if found := re.fullmatch(r"collaborators/(\w+)/permission", path):
            return {"permission": ACCESS[found[1]]}
        if found := re.fullmatch(r"(issues|pulls)/(\d+)", path):
            return {each["number"]: each for each in self.read(found[1], {})}.get(int(found[2]))
        if path in ("issues", "pulls"):
            items = self.pulls() if path == "pulls" else self._issues.values()
            return [
                each
                for each in items
                if query.get("state", "all") in ("all", each["state"])
                and ("head" not in query or query["head"] == f"owner:{each['head']['ref']}")
                and ("labels" not in query or {"name": query["labels"]} in each["labels"])
            ]
        return self._lists[path] if path else {"default_branch": "main"}

    def write(self, path, body):
        if found := re.fullmatch(r"issues/(\d+)/comments", path):
            return self.say(int(found[1]), body["body"], "bot")
        if found := re.fullmatch(r"issues/comments/(\d+)", path):
            lists = (items for name, items in self._lists.items() if name.startswith("issues/"))
            [comment] = (each for items in lists for each in items if each["id"] == int(found[1]))
            comment.update(body)
            return comment
        if found := re.fullmatch(r"statuses/(\w+)", path):
            return self.set_status(found[1], **body)
        return self.read(f"pulls/{self.open_pull(**body, by='bot')}", {})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        forge, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        token = base64.b64decode(token).decode().partition(":")[2] if scheme == "Basic" else token
        is_write = "receive-pack" in self.path or (self.command != "GET" and ".git/" not in url.path)
        if refusal := next(
            (each for each in forge.refusals if re.search(each[0], f"{self.command} {url.path}")), None
        ):
            forge.refusals.remove(refusal)
            self._send(refusal[1], {"message": refusal[3]}, refusal[2])
        elif token not in (forge.token, forge.reading_token):
            self._send(401, {"message": "Bad credentials"})
        elif is_write and token != forge.token:
            needs = {"X-Accepted-GitHub-Permissions": "contents=write"}
            self._send(403, {"message": "Resource not accessible by personal access token"}, needs)
        elif ".git/" in url.path:
            self._serve_git(url, body)
        else:
            self._serve_api(
                url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)), json.loads(body or "null")
            )

    do_POST = do_PATCH = do_GET

    def _serve_api(self, path, query, body):
        forge, headers = self.server.owner, {}
        inner = path.removeprefix(f"/repos/{forge.name}").lstrip("/")
        if job := re.fullmatch(r"actions/jobs/(\d+)/logs", inner):
            forge.exchanges.append((self.command, path, query, body, 302, None))
            return self._send(302, b"", {"Location": f"/logs/{job[1]}"})
        if path.startswith("/logs/"):
            return self._send(200, forge.logs[int(path.removeprefix("/logs/"))].encode())
        value = (
            {"login": "bot"}
            if path == "/user"
            else forge.write(inner, body)
            if body
            else forge.read(inner, query)
        )
        if value is None:
            return self._send(404, {"message": "Not Found"})
        if isinstance(value, list):
            end = PAGE * (page := int(query.get("page", 1)))
            headers = (
                {"Link": f'<{forge.site}/api/v3{path}?page={page + 1}>; rel="next"'} if value[end:] else {}
            )
            member = {"status": "statuses", "check-runs": "check_runs"}.get(inner.rpartition("/")[2])
            value = {member: value[end - PAGE : end]} if member else value[end - PAGE : end]
        status = 201 if self.command == "POST" else 200
        forge.exchanges.append((self.command, path, query, body, status, value))
        return self._send(status, value, headers)

    def _serve_git(self, url, body):
        self.server.owner.pulls()  # which brings refs/pull up to date
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.owner.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True
        ).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        self._send(200, content, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def _send(self, status, value, headers=None):
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {**(headers or {}), "Content-Length": str(len(content))}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(content)
