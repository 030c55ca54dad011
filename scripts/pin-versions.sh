#!/usr/bin/env bash
# Write constraints.txt: the latest release of each library, for every platform. Unlike uv.lock, it names no host.
set -euo pipefail
uv=$1
version=$(< .python-version)

# The runtime is pinned for each Python that it supports, and the rest for that of .python-version.
pins=$(printf '%s\n' . ".[dev,peers]; python_version == '$version'" |
    "$uv" pip compile - --quiet --universal --python-version 3.10 --only-binary :all: --no-header --no-annotate)
{
    echo "# Written by \`make constraints\`."
    grep '^[a-z0-9._-]*==' <<< "$pins"
} > constraints.txt
