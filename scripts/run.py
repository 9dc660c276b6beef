"""Run a command in the project's own environment, .venv/, setting that up first if need be.

python3 scripts/run.py fgdqn train agent=fg env=forest
python3 scripts/run.py pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = HOME / f"installed{extras}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {HOME}. This takes a minute or two, once.", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--constraint", "constraints.txt", "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The installation failed, as pip says above.")
    stamp.touch()


def main(command: list[str]) -> None:
    if not command:
        sys.exit(__doc__)
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        sys.exit(f"fgdqn needs Python 3.11 to 3.14, not {sys.version.split()[0]}. Call this script with one of those.")
    install("" if command[0] == "fgdqn" else "[test,lint,docs]")
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if os.name == "nt":  # where exec would return to the shell at once, and lose the exit status
        sys.exit(subprocess.call([shutil.which(command[0]) or command[0], *command[1:]]))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
