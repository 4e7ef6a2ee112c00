"""Kipf and Welling's two-layer GCN on Cora, as a user's task.

evoact eval relu mish serf --task experiments/serf/cora.py:evaluate --lr 0.01 --set file=cora.npz

The file has `x`, `y`, each undirected edge once in `edges`, and indices `train`, `val`, `test`.
"""

from functools import cache

import numpy as np
import torch
from torch import nn
from torch.nn import functional

EPOCHS, HIDDEN, DROPOUT, DECAY = 200, 16, 0.5, 5e-4


@cache
def load(file, device):
    data = {key: torch.from_numpy(array) for key, array in np.load(file).items()}
    x = functional.normalize(data["x"].float(), p=1)
    links = torch.eye(len(x))
    a, b = data["edges"].long().reshape(-1, 2).T
    links[a, b] = links[b, a] = 1
    scale = links.sum(1).rsqrt()
    graph = {"x": x.to_sparse(), "links": (scale[:, None] * links * scale).to_sparse()}
    nodes = {key: data[key].long() for key in ("y", "train", "val", "test")}
    return {key: tensor.to(device) for key, tensor in (graph | nodes).items()}


class GCN(nn.Module):
    def __init__(self, features, classes, activation):
        super().__init__()
        self.first = nn.Parameter(nn.init.xavier_uniform_(torch.empty(features, HIDDEN)))
        self.second = nn.Parameter(nn.init.xavier_uniform_(torch.empty(HIDDEN, classes)))
        self.act = activation(HIDDEN)

    def forward(self, x, links):
        kept = functional.dropout(x.values(), DROPOUT, self.training)
        x = torch.sparse_coo_tensor(
            x.indices(), kept, x.shape, is_coalesced=True, check_invariants=False
        )
        hidden = functional.dropout(self.act(links @ (x @ self.first)), DROPOUT, self.training)
        return links @ (hidden @ self.second)


def evaluate(activation, trial):
    data = load(trial.settings["file"], trial.device)
    x, links, y, train = (data[key] for key in ("x", "links", "y", "train"))
    torch.manual_seed(trial.seed)
    model = GCN(x.shape[1], int(y[train].max()) + 1, activation).to(trial.device)
    rest = [model.second, *model.act.parameters()]
    groups = [{"params": [model.first], "weight_decay": DECAY}, {"params": rest}]
    optimizer = torch.optim.Adam(groups, trial.lr)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        functional.cross_entropy(model(x, links)[train], y[train]).backward()
        optimizer.step()
    with torch.no_grad():
        logits = model.eval()(x, links)[data[trial.split]]
    return 100.0 * (logits.argmax(1) == y[data[trial.split]]) + 0 * logits.sum()  # NaN: diverged
