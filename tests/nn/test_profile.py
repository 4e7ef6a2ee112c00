import json
from dataclasses import asdict

import pytest
import torch

from evoact.nn.profile import profile


@pytest.mark.parametrize(
    "formula, limit, safe",
    [
        ("serf", 65504, True),
        ("x**2", 65504**0.5, True),
        ("x**3", 65504 ** (1 / 3), False),
        ("sqrt(abs(x))", None, False),  # its slope fails at zero
    ],
)
def test_the_half_precision_limit_is_where_value_or_slope_overflows(formula, limit, safe):
    found = profile(formula)
    assert (found.fp16_limit, found.fp16_safe) == (limit and pytest.approx(limit, rel=2e-3), safe)


def test_a_profile_is_json_and_draws_no_global_random_numbers():
    state = torch.get_rng_state()
    with torch.no_grad():
        found = profile("relu")
    assert torch.equal(torch.get_rng_state(), state)
    assert json.loads(json.dumps(asdict(found), allow_nan=False))["memory_ratio"] == 1
