"""A Jupyter notebook's cells, without its stored outputs."""

import json
import re
from dataclasses import dataclass

from hive.repo.paths import suffix_of


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    start: int  # where its source stands in the notebook's text
    end: int

    def replaced(self, notebook: str, source: str) -> str:
        """The notebook with another source for this cell, laid out as the old one was."""
        old = notebook[self.start : self.end]
        escaped = notebook.isascii() and "\\u" in notebook
        lines = [json.dumps(line, ensure_ascii=escaped) for line in re.findall(r".*\n|.+", source)]
        if old.startswith('"'):
            new = json.dumps(source, ensure_ascii=escaped)
        else:
            inner = old[1:-1]
            opening, closing = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
            new = f"[{opening}{f',{opening or chr(32)}'.join(lines)}{closing}]"
        return notebook[: self.start] + new + notebook[self.end :]


def is_notebook(path: str) -> bool:
    return suffix_of(path) == "ipynb"


def notebook_cells(notebook: str) -> list[Cell]:
    """None if it is not a valid notebook."""
    decoder, cells = json.JSONDecoder(), []
    # Inside a JSON string a quote is escaped, so these are keys.
    values = (key.end() for key in re.finditer(r'(?<!\\)"source"\s*:\s*', notebook))
    try:
        for cell in json.loads(notebook.removeprefix("\ufeff"))["cells"]:
            start = next(at for at in values if decoder.raw_decode(notebook, at)[0] == cell["source"])
            end = decoder.raw_decode(notebook, start)[1]
            cells.append(Cell(cell["cell_type"], "".join(cell["source"]), start, end))
    except (ValueError, LookupError, TypeError, RecursionError, StopIteration):
        return []
    return cells


def notebook_view(notebook: str) -> str:
    cells = notebook_cells(notebook)
    shown = (
        f"# %% cell {number} [{cell.kind}]\n{cell.source.rstrip()}\n" for number, cell in enumerate(cells, 1)
    )
    return "\n".join(shown).encode(errors="replace").decode() or notebook  # JSON can spell a lone surrogate
