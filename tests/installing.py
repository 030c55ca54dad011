"""What the tests of installing share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def other_python(version):
    """One that `make test-all` gets."""
    python = ROOT / f"build/python{version}/bin/python3"
    if not python.exists():
        pytest.skip(f"needs {python}")
    return python


def clone(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.compression=0"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message", "Copy"]):
        subprocess.run([*git, *arguments], check=True, stdout=subprocess.DEVNULL)
    return folder


def pip_source(kind, clone, folder):
    """What to give pip for a clone, a wheel or a git URL."""
    if kind == "wheel":
        uv("build", "--wheel", "--out-dir", folder, clone)
        return str(next(folder.glob("polyad-*.whl")))
    return f"git+file://localhost{clone}" if kind == "git" else str(clone)  # older pips want a host


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def users_environment(*first_on_path, **variables):
    """Without the settings of the make and the pytest that run this test."""
    ours = ("MAKE", "MFLAGS", "PYTEST_", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"PATH": os.pathsep.join([*map(str, first_on_path), kept["PATH"]])} | variables
