"""A ready environment for builds whose test is not about installing."""

import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from tests.support.team import configure

# Each repeat and each sabotage is a test run. Tests that are about them ask for more.
LEAST_PROOF = {"repeats": 0, "reported_sabotages": 0}
_RUNNER = Path(__file__).with_name("light_runner.py")


def make_pytest_environment(folder):
    """Pytest is copied from this environment with its bytecode, which takes seconds to compile."""
    with FileLock(f"{folder}.lock"):
        if not (script := folder / "bin/pytest").exists():
            subprocess.run([find_uv_bin(), "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
            [packages] = folder.glob("lib/*/site-packages")
            for package in map(distribution, ("pytest", "iniconfig", "packaging", "pluggy", "pygments")):
                for name in {path.parts[0] for path in package.files} - {"..", "__pycache__"}:
                    source = package.locate_file(name)
                    (shutil.copytree if source.is_dir() else shutil.copy2)(source, packages / name)
            script.write_text(f"#!{folder}/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n")
            script.chmod(0o755)
    return folder


def use_environment(home, folder, *, light=False):
    stack, readable = {"install": f'ln -s "{folder}" "$ENV"', "package": ""}, [str(folder)]
    if light:
        stack["test"] = _light_command("python")
        readable.append(str(_RUNNER.parent))
    configure(home, stacks={"python": stack}, sandbox={"readable": readable}, proof=LEAST_PROOF)


def use_light_runner(home):
    """With no environment at all, so for plain tests only: there is no pytest to hand the others to."""
    test = f"TERSE=1 {_light_command(Path(sys._base_executable).resolve())}"
    stack = {"install": "", "package": "", "test": test}
    configure(home, stacks={"python": stack}, sandbox={"readable": [str(_RUNNER.parent)]}, proof=LEAST_PROOF)


def _light_command(python):
    return f'"{python}" -S -B "{_RUNNER}" ${{TESTS:+"$TESTS"}}'


def wheel(folder, name, version):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
