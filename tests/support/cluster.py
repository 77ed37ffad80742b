"""Machines of a real cluster: each a home of its own, and optionally a network namespace."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import hive
from tests.support.environment import use_environment
from tests.support.team import Ran, configure, git

ROOT = Path(hive.__file__).parent.parent


def install_copy(folder):
    """Members insist on running the same code, which a checkout that is being edited would not give them."""
    for name in ("hive", "governance", "agents", "profiles", "skills"):
        shutil.copytree(ROOT / name, folder / name)
    return folder


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came true"
        time.sleep(0.05)
    return value


class Machine:
    def __init__(self, folder, code, environment, prefix=()):
        self.folder, self.home, self.code, self.prefix = folder, folder / "hermes", code, list(prefix)
        self.processes = []
        use_environment(self.home, environment, light=True)
        configure(self.home, memory={"enabled": False})

    def join(self, scheduler, authority, **cluster):
        """With a certificate that this authority has signed."""
        own, place = authority.issue_cert("member"), self.home / "hive"
        authority.cert_pem.write_to_path(place / "ca.pem")
        own.cert_chain_pems[0].write_to_path(place / "cert.pem")
        own.private_key_pem.write_to_path(place / "key.pem")
        files = {"ca_file": "ca.pem", "cert_file": "cert.pem", "key_file": "key.pem"}
        configure(self.home, cluster={"scheduler": scheduler, **files, **cluster})
        return self

    def start(self, *arguments, **variables):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": self.folder,
            "HERMES_HOME": self.home,
            "PYTHONPATH": self.code,
        }
        stem = self.folder / str(len(self.processes))
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".err").open("w") as err:
            process = subprocess.Popen(
                [*self.prefix, sys.executable, "-m", "hive", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=self.folder,
                env=env | variables,
            )
        process.printed = lambda: [stem.with_suffix(each).read_text() for each in (".out", ".err")]
        self.processes.append(process)
        return process

    def run(self, *arguments, **variables):
        return ended(self.start(*arguments, **variables))

    def attempts(self):
        """The folders of the attempts that are being worked here."""
        return list(self.home.glob("hive/attempts/*/"))

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


def ended(process):
    process.wait(400)
    return Ran(process.returncode, *process.printed())


def says(process, words):
    def has_said():
        is_alive, printed = process.poll() is None, "".join(process.printed())
        assert is_alive or words in printed, printed
        return words in printed

    until(has_said)
    return process


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def files_of(ran):
    """The delivered files, by their content."""
    return git(ran.project, "ls-tree", "-r", "HEAD")


def notes(ran):
    return [event["summary"] for event in ran.events("note")]


def results(ran):
    return {path.name: json.loads(path.read_text()) for path in ran.workspace.glob("results/T*.json")}
