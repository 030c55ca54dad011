"""The device, precision and memory layout of training, applied to plain models from outside."""

import copy
import ctypes
import logging
import os
import platform
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from polyad_runtime.errors import PolyadError
from polyad_train.choices import Precision
from polyad_train.device.cuda_graphs import GraphedStep, Losses
from polyad_train.device.distributed import Distributed

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Hardware:
    def __init__(
        self, device: str = "auto", precision: Precision = "auto", tries_compiling: bool | None = None
    ) -> None:
        """By default, torch.compile is tried for long runs on CUDA. On a processor it has only measured slower."""
        self.tries_compiling = tries_compiling
        device = _choose_device(device)
        self.device = torch.device(device)
        if device == "cuda":
            _take_own_gpu()
        self.distributed = Distributed(self.device)
        self.precision = _fastest_precision(self.device) if precision == "auto" else precision
        if device == "cuda":
            torch.backends.cudnn.benchmark = True
        else:
            _keep_freed_memory()

    def __str__(self) -> str:
        each = f"{self.distributed.size} x " if self.distributed.size > 1 else ""
        if self.device.type == "cuda":
            return f"{each}{torch.cuda.get_device_name()} in {self.precision} (Polyad's CUDA path is untested on a GPU)"
        return f"{each}{torch.get_num_threads()} CPU threads in {self.precision}"

    @property
    def rewrites_backbones(self) -> bool:
        """Whether to swap a frozen network's slowest layers for exact ones that suit a processor."""
        return self.device.type == "cpu"

    @property
    def dtype(self) -> torch.dtype:
        return _TYPES[self.precision]

    def place[Network: nn.Module](self, network: Network) -> Network:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def frozen(self, network: nn.Module) -> Callable[..., Tensor]:
        """A copy that only runs forwards, cast once where autocast would cast its weights at every call."""
        frozen = copy.deepcopy(network).to(self.dtype).eval().requires_grad_(False)

        def cast(value: Any) -> Any:  # a tensor, or a named tuple of them
            return value.to(self.dtype) if isinstance(value, Tensor) else value._make(map(cast, value))

        return lambda *inputs: frozen(*map(cast, inputs))

    def graphed(self, update: Callable[..., Losses]) -> Callable[..., Losses]:
        """The device's part of a step, as a CUDA graph where it can be one. Collectives and loss scaling cannot."""
        if self.device.type == "cuda" and self.distributed.size == 1 and self.precision != "fp16":
            return GraphedStep(update, self.device)
        return update

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.precision != "fp32")


def _choose_device(wanted: str) -> str:
    if wanted not in ("auto", "cuda"):
        return wanted
    with warnings.catch_warnings(action="ignore"):  # torch's own, of the same faults
        available = torch.cuda.is_available()
        fault = _missing_kernels() if available else _driver_fault()
    if available and not fault:
        return "cuda"
    if wanted == "cuda":
        raise PolyadError(f"{fault or 'torch sees no CUDA device. Check the driver'}, or train with --device cpu.")
    if fault:
        logging.getLogger(__name__).warning("%s. Until then, Polyad uses the processor.", fault)
    return "cpu"


def _driver_fault() -> str | None:
    """Why CUDA does not start, and the fix. None if there is no GPU to use, or this torch has no CUDA."""
    if not torch.version.cuda:
        return None
    try:
        torch.cuda.init()
    except RuntimeError as error:
        cause = re.split(r"\.\s|\n", str(error))[0]
        if not re.search("no NVIDIA driver|No CUDA GPUs", cause):
            return (
                f"torch {torch.__version__} cannot start CUDA {torch.version.cuda}: {cause}. "
                "Update the driver (CUDA 13 needs 580 or later) or install a torch that is built for it"
            )
    return None


def _missing_kernels() -> str | None:
    """Which of the run's GPUs this torch is not compiled for, and the fix."""
    architectures = torch.cuda.get_arch_list()
    if not (torch.version.cuda and architectures):  # ROCm names its own otherwise
        return None
    for index in range(min(_local_processes(), torch.cuda.device_count())):
        major, minor = torch.cuda.get_device_capability(index)
        if not any(_runs_on(architecture, major, minor) for architecture in architectures):
            return (
                f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
                f"(sm_{major}{minor}), only for {', '.join(architectures)}. Install a torch that is built for this GPU"
            )
    return None


def _runs_on(architecture: str, major: int, minor: int) -> bool:
    """Machine code (sm_86) serves later GPUs of its major version, PTX (compute_86) all later, and sm_90a only one."""
    kind, _, version = architecture.partition("_")
    built = divmod(int(version.rstrip("af")), 10)
    if version.endswith("a"):
        return built == (major, minor)
    return built <= (major, minor) and (kind == "compute" or built[0] == major)


def _local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def _take_own_gpu() -> None:
    wanted, count = _local_processes(), torch.cuda.device_count()
    if wanted > count:
        raise PolyadError(f"{wanted} processes need a GPU each, and this machine has {count}. Start fewer.")
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))


def _fastest_precision(device: torch.device) -> Precision:
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability()
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    return "bf16" if processor_dtype() == torch.bfloat16 else "fp32"


def processor_dtype() -> torch.dtype:
    """The faster of bf16 and fp32. With no instructions for it, bf16 is emulated."""
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def _keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the kernel, and every step faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)
