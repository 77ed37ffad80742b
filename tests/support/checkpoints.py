"""A checkpoint as HIVE writes one, for tests that need no more of a build."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hive.builds.checkpoint import Checkpoint, Version
from hive.builds.ledger import Ledger
from hive.builds.states import State
from hive.storage.audit import Audit
from hive.storage.journal import Journal


def write_checkpoint(folder, state, project="", name="checkpoint.json"):
    """With no state, it is a damaged one."""
    if not state:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{")
        return folder / name
    with TemporaryDirectory() as trail:
        ledger = Ledger(folder / name, Journal(Audit(Path(trail))))
        ledger.record(Checkpoint(state=State(state), project=str(project), versions=[Version()]), "")
    return folder / name
