#!/usr/bin/env bash
# Make .venv with the Python of .python-version, which uv finds or downloads. One that has it already is kept.
set -euo pipefail
uv=$1
version=$(< .python-version)

if [[ $(.venv/bin/python --version 2> /dev/null) != "Python $version."* ]]; then
    "$uv" venv --quiet --clear --no-project --python "$version" .venv || {
        echo "Error: uv can neither find nor download Python $version. Install it, then run make again." >&2
        exit 1
    }
fi
