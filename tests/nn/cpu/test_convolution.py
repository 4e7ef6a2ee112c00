from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from evoact.nn.cpu.convolution import tile_for
from evoact.nn.cpu.jit import Target, host
from evoact.tasks.networks import image_parts

ZEN = Target("x86_64-unknown-linux-gnu", "znver4", "+avx512f,+avx512bf16")


@pytest.mark.skipif(not host().has("avx512bf16"), reason="this processor has no bfloat16 dot")
@settings(max_examples=60)
@given(
    batch=st.sampled_from([2, 6]),
    inputs=st.sampled_from([16, 17, 32, 48, 70]),
    outputs=st.sampled_from([6, 8, 12, 16, 48]),
    sides=st.tuples(st.integers(1, 20), st.integers(1, 140)),
    kernel=st.sampled_from([3, 5]),
    stride=st.integers(1, 3),
    threads=st.sampled_from([1, 2]),
)
def test_gradients_match_float64(batch, inputs, outputs, sides, kernel, stride, threads):
    torch.manual_seed(0)
    layer = image_parts.ImageConv(inputs, outputs, kernel, stride)
    x = torch.randn(batch, *sides, inputs).bfloat16().movedim(3, 1).requires_grad_()
    before = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        without_amx = replace(host(), features=host().features.replace("+amx", "-amx"))
        patch.setattr(image_parts, "host", lambda: without_amx)
        patch.setattr(torch, "empty", lambda size, **_: torch.full((size,), torch.nan))
        torch.set_num_threads(threads)
        try:
            y = layer(x)
            found = torch.autograd.grad(y, [x, layer.weight], g := torch.randn_like(y))
        finally:
            torch.set_num_threads(before)
    assert type(y.grad_fn).__name__ == "_ConvolutionBackward"
    wide = [t.detach().bfloat16().double().requires_grad_() for t in (x, layer.weight)]
    truth = functional.conv2d(*wide, None, stride, kernel // 2)
    dx, dw = torch.autograd.grad(truth, wide, g.double())
    torch.testing.assert_close(y.double(), truth, rtol=0.01, atol=1e-4)
    torch.testing.assert_close(found[0].double(), dx, rtol=0.01, atol=1e-4)
    torch.testing.assert_close(found[1].double(), dw, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("target", "shape", "batch", "ours"),
    [
        (ZEN, (32, 16, 3, 3), 64, True),
        (ZEN, (32, 16, 3, 3), 63, False),
        (ZEN, (32, 3, 3, 3), 64, False),
        (ZEN, (7, 16, 3, 3), 64, False),
        (ZEN, (32, 16, 1, 1), 64, False),
        (ZEN, (512, 512, 3, 3), 64, False),
        (replace(ZEN, features="+avx2,+fma"), (32, 16, 3, 3), 64, False),
        (replace(ZEN, features="+avx512bf16,+amx-bf16"), (32, 16, 3, 3), 64, False),
    ],
)
def test_what_the_kernel_cannot_do_well_is_left_to_torch(target, shape, batch, ours):
    assert (tile_for(target, torch.empty(shape), batch) is not None) == ours
