"""A build hook. It runs before pip compares `requires-python`, so that the refusal can say what to do."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ADVICE = """\
Error: Polyad needs Python 3.14 or earlier, because ONNX Runtime has no build for {}.{}. Run this, then install again:

    python3.14 -m venv env    # with no such Python: uv venv --seed --python 3.14 env
    . env/bin/activate
"""


class CheckPython(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        python = sys.version_info[:2]
        if python > (3, 14):
            sys.exit(ADVICE.format(*python))
