"""Builds worth reporting on, and a parsed report to ask questions of."""

import time
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from hive.builds.checkpoint import Options, TaskProgress
from hive.builds.ledger import Ledger
from hive.builds.states import State
from hive.orchestrator.requests import create_build
from hive.settings.schema import Settings
from hive.storage.journal import Journal
from hive.storage.records import AttemptResult, Brief, GateResult, PlannedTask, Review, Suite, Verification
from tests.support.team import hive

MARKUP = '<img src=x onerror="alert(1)"></pre></title><script>alert(2)</script>{{ 7*7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self._builder = html, TreeBuilder()
        self.feed(html)
        self.root = self._builder.close()

    def handle_starttag(self, tag, attrs):
        self._builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in ("meta", "img"):
            self._builder.end(tag)

    def handle_endtag(self, tag):
        assert self._builder.end(tag).tag == tag

    def handle_data(self, data):
        self._builder.data(data)

    def all(self, path):
        return self.root.findall(f".//{path}")

    def text(self, path):
        return " ".join(word for each in self.all(path) for part in each.itertext() for word in part.split())

    def section(self, name):
        return self.text(f"section[@id='{name}']")


def report(*arguments):
    ran = hive("report", *arguments, "-o", "-")
    assert ran.status == 0, ran.output
    page = Page(ran.stdout)
    ids = [each.get("id") for each in page.all("*[@id]")]
    assert len(ids) == len(set(ids))
    assert {each.get("href") for each in page.all("*[@href]")} <= {f"#{name}" for name in ids}
    return page


def staged(dependencies, contents, title="Write a module"):
    """The records of a delivered build, written directly: 200 real tasks would take minutes."""
    build = create_build("A large program.", Options(), Settings())
    journal, store = Journal(build.audit()), build.store
    ledger = Ledger(build.checkpoint_path, journal)
    empty, tasks = store.tree_of(""), {}
    tree = empty.overlay({path: store.store(data) for path, data in contents.items()})
    brief = Brief(name="large", summary=title, requirements=[title], confirmed_by="user")
    build.save(brief)
    for number, (key, after) in enumerate(dependencies.items(), 1):
        suite = Suite(f"tests/test_{key}.py", "", ["test_it"], ["test_it"])
        build.save(PlannedTask(key=key, id=key, title=title, depends_on=after, requirements=[1]))
        build.save(AttemptResult(task=key, attempt=1, base=empty.sha, tree=tree.sha, suite=suite))
        build.save(Review(task=key, attempt=1, verdict="pass", basis="reviewer", reason=title, accepted=1))
        journal.record("gate", title, GateResult(), key=f"p1.{key}.a1.gates", task=key, seconds=0.002)
        tasks[key] = TaskProgress("accepted", 1, order=number)
    build.save(Verification(version=1, tree=tree.sha, gates=GateResult(), evidence=[]))
    delivered = ledger.checkpoint.with_latest(commit=store.commit(tree, "", "All"), delivered=time.time())
    ledger.record(delivered.changed(state=State.DONE, brief=brief, tasks=tasks), "")
    return build


def large():
    tasks = {f"T{n}": [f"T{m}" for m in {n // 2, n - 13} if m >= 1] for n in range(1, 201)}
    contents = {f"module{n}.py": f"value = {n}\n" * 1400 for n in range(20)}
    contents |= {"data.csv": "a,b\n" * 300_000, "bundle.js": "x" * 3_000_000, "logo.png": b"\x89PNG\0\0"}
    return staged(tasks, contents | {"small.py": "print('small')\n"}, "W" * 300 + MARKUP)
