import asyncio
import shutil
import subprocess
import sys

import pytest

from hive import ClipboardToolkit, HiveStore, SemanticMemory, ToolError


@pytest.fixture
def display(monkeypatch):
    if not (sys.platform == "linux" and shutil.which("Xvfb") and shutil.which("xclip")):
        pytest.skip("needs Xvfb and xclip")
    argv = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "8x8x8"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
            yield
        finally:
            server.terminate()


def test_text_notes_tasks_and_links_reach_a_real_clipboard(display, tmp_path):
    store, memory = HiveStore(tmp_path / "app.db"), SemanticMemory(tmp_path, "ann")
    kit = ClipboardToolkit(store=store, memory=memory).bound_to("ann")

    async def scenario():
        assert "empty" in await kit.read_clipboard()
        task = await store.tasks.add("ann", "Buy wax", "low", "")
        await memory.store("Keeping bees", {"type": "link", "url": "https://bees.test"})
        for copy, argument, expected in [
            (kit.copy_to_clipboard, "-o $(true) 蜜蜂\n", "-o $(true) 蜜蜂\n"),
            (kit.copy_note, await memory.store("bees"), "bees"),
            (kit.copy_task, task.task_id, "Buy wax"),
            (kit.copy_link, "bees", "https://bees.test"),
        ]:
            await copy(argument)
            assert await kit.read_clipboard() == expected
        with pytest.raises(ToolError, match="no task"):
            await kit.bound_to("bob").copy_task(task.task_id)

    asyncio.run(scenario())


def test_without_a_clipboard_reading_never_raises(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    kit = ClipboardToolkit()
    assert "cannot be read" in asyncio.run(kit.read_clipboard())
    with pytest.raises(ToolError, match="not installed"):
        asyncio.run(kit.copy_to_clipboard("x"))
    with pytest.raises(ToolError, match="no memory"):
        asyncio.run(kit.copy_note("note-1"))


def test_another_platform_is_logged_and_no_error(monkeypatch, caplog):
    monkeypatch.setattr("hive.tools.clipboard.toolkit._COPY", {})
    assert "nothing was done" in asyncio.run(ClipboardToolkit().copy_to_clipboard("x"))
    assert "only on macOS and Linux" in caplog.text
