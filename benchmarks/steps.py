"""steps.py hive|langgraph TASKS FOLDER: the cost of durable transitions, as JSON.

Both take TASKS tasks through dispatch, execute and review, with the same change to the same state at each
step, and have each step on disk before the next. It runs in the contender's own environment.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict


def hive(keys: list[str], folder: Path) -> Callable[[], object]:
    os.environ["HERMES_HOME"] = str(folder)
    from hive.builds.checkpoint import Options, TaskProgress
    from hive.orchestrator.machine import Move
    from hive.orchestrator.requests import create_build
    from hive.orchestrator.runner import BuildRunner
    from hive.settings.schema import Settings

    run = BuildRunner(
        create_build("Count steps.", Options(), Settings(), existing=None, brief=None), Settings()
    )
    run.record("", run.checkpoint.changed(tasks={key: TaskProgress() for key in keys}))
    for trigger in ("ready_brief", "planned"):
        run.fire(Move(trigger, ""))

    def work() -> None:
        for order, key in enumerate(keys, 1):
            run.fire(
                Move("working", "", checkpoint=run.checkpoint.with_task(key, status="running", attempt=1))
            )
            run.fire(Move("attempt_ended", "", key, run.checkpoint.changed(current=key)))
            run.fire(Move("pass", "", key, run.checkpoint.with_task(key, status="accepted", order=order)))

    return work


class State(TypedDict):
    tasks: dict[str, dict[str, Any]]
    current: str
    accepted: int


def langgraph(keys: list[str], folder: Path) -> Callable[[], object]:
    import sqlite3

    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    def changed(state: State, **fields: object) -> dict[str, Any]:
        key = keys[state["accepted"]]
        return {"tasks": state["tasks"] | {key: state["tasks"][key] | fields}}

    def review(state: State) -> dict[str, Any]:
        order = state["accepted"] + 1
        return changed(state, status="accepted", order=order) | {"accepted": order}

    graph = StateGraph(State)
    graph.add_sequence(
        [
            ("dispatch", lambda state: changed(state, status="running", attempt=1)),
            ("execute", lambda state: {"current": keys[state["accepted"]]}),
            ("review", review),
        ]
    )
    graph.add_edge(START, "dispatch")
    graph.add_conditional_edges("review", lambda state: END if state["accepted"] == len(keys) else "dispatch")
    store = sqlite3.connect(folder / "store.sqlite", check_same_thread=False)
    saver = SqliteSaver(store)
    saver.setup()
    compiled = graph.compile(checkpointer=saver)
    pending = {"status": "pending", "attempt": 0, "disputes": 0, "inherits": 0, "order": 0}
    start = {"tasks": dict.fromkeys(keys, pending), "current": "", "accepted": 0}
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 4 * len(keys)}

    def work() -> None:
        compiled.invoke(start, config, durability="sync")
        store.close()  # folds the write-ahead log in, so that it is not counted as storage

    return work


def main() -> None:
    name, tasks, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    work = {"hive": hive, "langgraph": langgraph}[name]([f"1-T{number}" for number in range(tasks)], folder)
    began = time.process_time()
    work()
    cpu = time.process_time() - began
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(json.dumps({"cpu": cpu / (3 * tasks), "bytes": stored}))


if __name__ == "__main__":
    main()
