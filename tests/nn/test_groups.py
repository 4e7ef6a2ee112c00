import runpy

import torch
from torch import nn

from evoact.exporters import export
from evoact.nn import Activation, param_groups


def test_decay_shrinks_weights_and_no_activation_parameter(tmp_path):
    exported = runpy.run_path(str(export("swish", tmp_path / "swish.py")))["Swish"]
    model = nn.Sequential(nn.Linear(2, 2), Activation("swish", 2), exported(2), nn.PReLU())
    before = [parameter.clone() for parameter in model.parameters()]
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    torch.optim.SGD(param_groups(model, 0.25), lr=1).step()
    torch.optim.SGD(param_groups(model), lr=1, weight_decay=0.5).step()
    expected = [0.75 * 0.5 * weight for weight in before[:2]] + before[2:]
    torch.testing.assert_close(list(model.parameters()), expected)
