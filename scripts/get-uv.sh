#!/usr/bin/env bash
# Put the pinned uv at the given path, with the user's own uv or else with any Python's pip.
set -euo pipefail
program=$PWD/$1
pin=$(grep -o '^uv==[^ ]*' constraints.txt)
python=$(command -v "${PYTHON:-python3}") || python=$(type -P false)
[[ $python == /* ]] || python=$PWD/$python

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# In the clone, pyenv obeys .python-version, and its python3 fails unless it has that version.
cd "$scratch"

export PIP_ROOT_USER_ACTION=ignore PIP_REQUIRE_VIRTUALENV=0 PIP_USER=0 PIP_IGNORE_REQUIRES_PYTHON=1
if uv --version &> /dev/null; then
    pip=(uv pip)
elif "$python" -m pip --version &> /dev/null; then
    pip=("$python" -m pip)
elif "$python" -m venv environment &> /dev/null; then
    pip=(environment/bin/pip)
else
    echo "Error: set-up needs uv, or a python3 with pip. On Debian or Ubuntu, run: sudo apt install python3-pip" >&2
    exit 1
fi
"${pip[@]}" install --quiet --target unpacked --only-binary :all: "$pin"
mkdir -p "$(dirname "$program")"
install unpacked/bin/uv "$program"
