import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hive.errors import Stopped
from hive.memory.database import Database, current_call
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.tools.a2a import A2AStore
from hive.tools.comms import CommsToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadManager

FIRST = "CREATE TABLE things (name TEXT)"

WRITER = """
import asyncio, itertools, sys
from hive.memory.semantic import SemanticMemory
from hive.tools.a2a import A2AStore, MessageType
from hive.tools.comms import CommsToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadManager
from hive.tools.tasks import TaskToolkit

async def main(folder, me):
    print("ready", flush=True)
    sys.stdin.readline()
    for number in itertools.count():
        text = f"<{me}{number}>"
        CommsToolkit(folder, me).send_message("hub", text)
        MemoryToolkit(folder, "hub").memory_set(text, text)
        NotepadManager(folder).write(me, text)
        await A2AStore(folder).send(MessageType.QUERY, me, "hub", "s", text)
        await TaskToolkit(db_path=f"{folder}/hive.db", agent_id="hub").create_task(text)
        await SemanticMemory(folder, "hub").store(text)
        print(text, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.heavy
def test_racing_writers_that_are_killed_lose_nothing_they_were_told_was_saved(tmp_path):
    writers = {
        name: subprocess.Popen(
            [sys.executable, "-c", WRITER, tmp_path, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in "abc"
    }
    confirmed = []
    try:
        for writer in writers.values():
            assert writer.stdout.readline() == "ready\n"
        for writer in writers.values():
            print(file=writer.stdin, flush=True)  # all at once, so that they also race to create the files
        for writer in writers.values():
            confirmed += [writer.stdout.readline().strip() for _ in range(8)]
            writer.kill()
    finally:
        for writer in writers.values():
            writer.kill()
            confirmed += writer.stdout.read().split()
            writer.communicate()

    assert all(confirmed)
    inbox = CommsToolkit(tmp_path, "hub").read_inbox()
    notepads = "".join(NotepadManager(tmp_path).read(name) for name in writers)
    messages = [message.body for message in asyncio.run(A2AStore(tmp_path).inbox("hub"))]
    tasks = [
        task.description for task in asyncio.run(HiveStore(tmp_path / "hive.db").tasks.find("hub", "", ""))
    ]
    notes = [note.thought for note in SemanticMemory(tmp_path, "hub").recent(10**6)]
    for text in confirmed:
        assert [stored.count(text) for stored in (inbox, notepads, messages, tasks, notes)] == [1] * 5
        assert MemoryToolkit(tmp_path, "hub").memory_get(text) == text


def test_a_kill_inside_a_transaction_leaves_none_of_it(tmp_path):
    script = f"""
import os
from hive.memory.database import Database
with Database({str(tmp_path / "a.db")!r}, [{FIRST!r}]).writing() as tx:
    for _ in range(100):
        tx.run("INSERT INTO things VALUES (?)", "x" * 100_000)  # past the page cache, so the file is touched
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert (tmp_path / "a.db").stat().st_size > 1_000_000
    with Database(tmp_path / "a.db", [FIRST]).reading() as tx:
        assert tx.value("SELECT count(*) FROM things") == 0


def test_an_old_file_is_upgraded_and_a_newer_one_refused(tmp_path):
    old = Database(tmp_path / "a.db", [FIRST])
    with old.writing() as tx:
        tx.run("INSERT INTO things VALUES ('kept')")
    with Database(old.path, [FIRST, "ALTER TABLE things ADD size DEFAULT 3"]).reading() as tx:
        assert tx.value("SELECT name || size FROM things") == "kept3"
    with pytest.raises(Stopped, match="newer HIVE"), old.reading():
        pass


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    path = tmp_path / "hive.db"
    path.write_text("not a database, " * 20)
    with pytest.raises(Stopped, match=r"hive\.db.*move it aside"):
        asyncio.run(HiveStore(path).initialize())
    assert path.read_text() == "not a database, " * 20


def test_a_host_applications_database_can_be_shared(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.executescript("CREATE TABLE users (name); PRAGMA user_version = 7")
        asyncio.run(HiveStore(tmp_path / "app.db").tasks.add("me", "Call", "low", ""))
        assert connection.execute("PRAGMA user_version").fetchone() == (7,)


def test_a_database_whose_tables_collide_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE tasks (theirs)")
    before = (tmp_path / "app.db").read_bytes()
    with pytest.raises(Stopped, match=r"app\.db"):
        asyncio.run(HiveStore(tmp_path / "app.db").initialize())
    assert (tmp_path / "app.db").read_bytes() == before


def test_a_receipt_is_left_exactly_when_a_change_commits(tmp_path):
    database = Database(tmp_path / "a.db", [FIRST])
    token = current_call.set("call")
    try:
        with database.writing() as tx:
            tx.run("DELETE FROM things")
        with pytest.raises(KeyError), database.writing() as tx:
            tx.run("INSERT INTO things VALUES ('undone')")
            raise KeyError
        assert not database.has_receipt("call")
        with database.writing() as tx:
            tx.run("INSERT INTO things VALUES ('done')")
        assert database.has_receipt("call")
    finally:
        current_call.reset(token)
