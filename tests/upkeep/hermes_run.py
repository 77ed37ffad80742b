"""A conversation with the real Hermes, reported as JSON.

test_hermes.py starts this in a network namespace of its own, with a cleared environment. One loopback
server plays HIVE's team and Hermes's model, which runs only commands that it has read in the skill.
"""

import fcntl
import json
import re
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.server import ModelServer, Say
from tests.support.team import Team, brief
from tests.support.upkeep import write

KEY = "sk-only-in-the-env-file-0123456789"
IDEA = "Build me a calculator that's quick & needs no vite or $HOME"
QUESTION = "Should it use integers or decimals?"
ANSWER = "Integers; nothing else"
COMMAND_SECONDS = 10
CONFIG = """
model: {{default: mock, provider: custom, base_url: "{url}", api_key: "${{MY_KEY}}", context_length: 128000}}
terminal: {{timeout: {seconds}}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
model_catalog: {{enabled: false}}
lsp: {{enabled: false}}
"""


class Conversation:
    def __init__(self, home):
        self.home = home
        self.commands = []  # each subcommand, its exit code and its output
        self.team = Team(architect=[brief(questions=[QUESTION]), brief()])
        self.outlasted = threading.Event()

    def answer(self, seen):
        if seen.role == "coder":
            assert self.outlasted.wait(120), "no command was cut off while the Coder worked"
        if seen.role:
            return self.team(seen)
        if "terminal" not in seen.tool_names:
            return "A title"
        if not seen.tool_results:
            assert "Build software from an idea; resume, check or upgrade HIVE." in seen.text
            return Say(calls=[("skill_view", {"name": "hive"})])
        return self._next_step(seen)

    def _next_step(self, seen):
        skill, *results = (json.JSONDecoder().raw_decode(result)[0] for result in seen.tool_results)
        said = next(turn["content"] for turn in seen.turns if turn["role"] == "user")

        words = f"'{said}'"
        if "'" in said:
            file = self.home.parent / "words.txt"
            if not results:
                return Say(calls=[("write_file", {"path": str(file), "content": said})])
            words, results = f'"$(cat {file})"', results[1:]

        def run(pattern):
            command = re.search(f'"[^"]+/scripts/hive" {pattern}', skill["content"])[0]
            self.running = pattern.split()[0]
            for workspace in self.home.glob("hive/workspaces/[!.]*/"):
                command = command.replace("BUILD", workspace.name)
            return Say(calls=[("terminal", {"command": command.replace("'their words'", words)})])

        if not results:
            answer = "yes" if said == "yes" else "'their words'"
            return run(
                "build --detach 'their words'" if said == IDEA else f"resume BUILD --detach --answer {answer}"
            )
        code, output = results[-1]["exit_code"], results[-1]["output"] or results[-1]["error"] or ""
        self.commands.append((self.running, code, output))
        if code == 124 and any(request.role == "coder" for request in self.server.requests):
            self.outlasted.set()
        waiting = code in (5, 124) if self.running == "status" else code == 0
        return run("status BUILD --wait") if waiting and len(results) < 20 else f"exit {code}: {output}"


def main(hermes, home):
    assert not [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # bring up the loopback
    conversation, replies = Conversation(home), []
    with ModelServer(conversation.answer) as conversation.server:
        write(home / ".env", f"MY_KEY={KEY}\n")
        write(home / "config.yaml", CONFIG.format(url=conversation.server.url, seconds=COMMAND_SECONDS))
        setup = [sys.executable, "-m", "hive", "setup", "--no-interactive", "--engine", "llm"]
        subprocess.run(setup, check=True, stdout=sys.stderr)
        # Hermes exits after each turn, so the build also has to outlive it.
        for said in (IDEA, ANSWER, "yes"):
            turn = [hermes, "-z", said, "-t", "terminal,skills,file"]
            replies.append(subprocess.check_output(turn, cwd=home.parent, text=True, timeout=300))
    asked = [seen for seen in conversation.server.requests if seen.role]
    report = {
        "replies": replies,
        "commands": conversation.commands,
        "prompts": {seen.role: seen.text for seen in asked},
        "keys": sorted({seen.headers["Authorization"] for seen in asked}),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], Path.home() / ".hermes")
