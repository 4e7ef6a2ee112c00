"""A formula as one Python file that needs only torch."""

import textwrap

from evoact.exporters.files import STAMP
from evoact.formula import Formula
from evoact.formula.torch_source import torch_source

_FILE = '''\
# {stamp}
"""The activation function {name}. This file needs only torch."""

import torch


{functions}

class {name}(torch.nn.Module):
    """{formula}

{notes}
    """

    formula = "{formula}"

    def __init__(
        self, channels: int | None = None, channel_dim: int = 1, inplace: bool = False
    ) -> None:
        super().__init__()
        self.channels = channels
        self.channel_dim = channel_dim
{parameters}
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # Half precision overflows on the way to results that it can hold.
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
{body}        return y.to(x.dtype)
'''

_SHAPED = """\
        shape = [1] * x.dim()
        if self.channels is not None:
            shape[self.channel_dim] = x.shape[self.channel_dim]
"""

_WITH_PARAMETERS = (
    "With `channels`, each parameter holds one value for each index of the axis `channel_dim`.\n"
    "Without, it is one number. Keep the parameters out of weight decay."
)
_WITHOUT = "There are no parameters, so `channels` and `channel_dim` have no effect."
_INPLACE = "`inplace` is accepted for builders that pass it. The input is never changed."


def render(formula: Formula, name: str, evidence: str) -> bytes:
    names = list(formula.parameters)
    parameters = body = ""
    if names:
        parameters = "        size = () if channels is None else (channels,)\n" + "".join(
            f"        self.{key} = torch.nn.Parameter(torch.full(size, {start!r}))\n"
            for key, start in formula.starts
        )
        body = _SHAPED + "".join(
            f"        {key} = self.{key}.to(wide.dtype).reshape(shape)\n" for key in names
        )
    body += f"        y = activation({', '.join(['wide', *names])})\n"
    notes = [_quoted(evidence.strip()), f"{_WITH_PARAMETERS if names else _WITHOUT}\n{_INPLACE}"]
    return _FILE.format(
        stamp=STAMP,
        name=name,
        functions=torch_source(formula),
        formula=formula.text,
        notes=textwrap.indent("\n\n".join(filter(None, notes)), "    "),
        parameters=parameters,
        body=body,
    ).encode()


def _quoted(text: str) -> str:
    """Source that reads back as `text` between triple quotes."""
    escaped = (
        char if char == "\n" or (char.isprintable() and char != "\\") else ascii(char)[1:-1]
        for char in text
    )
    return "".join(escaped).replace('"""', r"\"\"\"")
