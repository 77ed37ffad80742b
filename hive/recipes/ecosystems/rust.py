import os
from pathlib import Path

from hive.recipes.ecosystems.base import Ecosystem
from hive.recipes.recipe import Part


class Rust(Ecosystem):
    defaults = Part(ecosystem="rust")

    def host_variables(self) -> dict[str, str]:
        home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
        return {"RUSTUP_HOME": str(home), "RUSTUP_AUTO_INSTALL": "0"} if home.is_dir() else {}


ECOSYSTEM = Rust()
