"""What this machine is, for the records that say what ran where."""

import platform
import re
import sys
from pathlib import Path


def _find_in(path: str, pattern: str) -> str | None:
    file = Path(path)
    match = re.search(pattern, file.read_text(), re.MULTILINE) if file.exists() else None
    return match[1] if match else None


def describe_processor() -> str:
    name = (
        _find_in("/proc/device-tree/model", r"([^\0]+)")  # boards such as the Jetson
        or _find_in("/proc/cpuinfo", r"^model name\s*: (.+)")
        or platform.processor()
        or "unknown processor"
    )
    # These decide int8's speed, and cloud processors' names say little.
    flags = (_find_in("/proc/cpuinfo", r"^(?:flags|Features)\s*: (.+)") or "").split()
    extensions = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm") if flag in flags]
    return f"{name} ({', '.join([platform.machine(), *extensions])})"


def peak_memory() -> int | None:
    """The most bytes that this process has had resident, or None where the system does not tell."""
    # On Linux, ru_maxrss would start from the parent's peak.
    if kilobytes := _find_in("/proc/self/status", r"^VmHWM:\s*(\d+)"):
        return 1024 * int(kilobytes)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None
