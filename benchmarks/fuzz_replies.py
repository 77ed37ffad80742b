"""Coverage-guided fuzzing of everything that reads a model's reply or a user's examples.

uv run --with atheris python benchmarks/fuzz_replies.py -max_total_time=240 -timeout=20 -seed=1
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hive"]):
    from hive.gates.examples.reading import read_checks
    from hive.gates.static.placeholders import placeholders
    from hive.roles import schemas
    from hive.roles.replies.files import edited, read_files
    from hive.roles.replies.objects import InvalidReply, checked, read_json

SEEDS = (
    '{"verdict": "minor", "issues": [{"file": "a.py", "requirement": "R1"}]}',
    "<think>x</think>{'tasks': [{'id': 1, 'title': 'x', files: ['a.py'],}], 'run': 'a'}",
    "**a.py**\n```python\ndef f():\n    pass\n```\nREADME.md\n```\n```sh\nx\n```\n```\n",
    "a.py\n```\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n```",
    ">>> f(1) -> [2]\n>>> g('a')\n... \n'b'\n$ run 1\n2\n",
)


def read_everything(data):
    text = data.decode(errors="replace")
    for schema in (schemas.OPINION, schemas.PLAN, schemas.BRIEF, schemas.DISPUTE):
        with suppress(InvalidReply):
            checked_twice = checked(value := read_json(text, schema), schema)
            assert checked_twice.keys() == value.keys()
    for block in read_files(text, ["a.py"]):
        assert block.path
        list(placeholders(block.path, block.text))
        with suppress(ValueError):
            edited("x\n", block.text)
    read_checks([text])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        atheris.Setup([*sys.argv, corpus], read_everything)
        atheris.Fuzz()
