"""From `--device` to the devices that this machine has."""

import re

from loky import cpu_count

from evoact.errors import InputError, suggest


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's limit."""
    return max(1, cpu_count())


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def choose_devices(asked: str) -> list[str]:
    """`["cpu"]`, or the GPUs that `auto`, `cuda` or a list such as `cuda:0,cuda:1` means."""
    names = list(dict.fromkeys(name.strip() for name in asked.lower().split(",")))
    if names == ["cpu"]:
        return names
    if names not in (["auto"], ["cuda"]):
        for name in names:
            if not re.fullmatch(r"cuda:[0-9]{1,3}", name):
                hint = suggest(name, ["auto", "cpu", "cuda", "cuda:0", "cuda:0,cuda:1"])
                raise InputError(f"Unknown device {asked!r}.{hint}")
    visible = [f"cuda:{index}" for index in range(gpu_count())]
    if names == ["auto"]:
        return visible or ["cpu"]
    if not visible:
        raise InputError(
            f"The device {asked!r} was asked for, but torch sees no CUDA GPU here. Check the driver"
            " and that torch is a CUDA build, or pass --device cpu."
        )
    if names == ["cuda"]:
        return visible
    if missing := [name for name in names if name not in visible]:
        raise InputError(f"There is no {missing[0]}. This machine has {', '.join(visible)}.")
    return names
