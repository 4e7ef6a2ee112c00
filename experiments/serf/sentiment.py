"""A one-dimensional convolution on Pang and Lee's sentence polarity data, as a user's task.

evoact eval relu mish serf --task experiments/serf/sentiment.py:evaluate --set folder=FOLDER

The folder has `pos.txt` and `neg.txt`, a sentence to a line. `sentiment-paper.yaml` has the
paper's scale.
"""

from collections import Counter
from functools import cache
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

REDUCED = {"length": 48, "width": 64, "words": 8000, "epochs": 2, "batch": 64}
PADDING, UNKNOWN = 0, 1


@cache
def load(folder, length, vocabulary):
    """Eight tenths to train on, and a tenth each to validate and to test."""
    examples = [
        (line.split()[:length], label)
        for label, name in enumerate(("neg.txt", "pos.txt"))
        for line in Path(folder, name).read_text("utf-8").strip().split("\n")
    ]
    splits = {"val": examples[0::10], "test": examples[1::10]}
    splits["train"] = [example for place, example in enumerate(examples) if place % 10 > 1]
    counts = Counter(word for words, _ in splits["train"] for word in words)
    known = {word: n for n, (word, _) in enumerate(counts.most_common(vocabulary - 2), start=2)}

    def encode(words):
        return [known.get(word, UNKNOWN) for word in words] + [PADDING] * (length - len(words))

    return {
        name: (torch.tensor([encode(w) for w, _ in own]), torch.tensor([y for _, y in own]))
        for name, own in splits.items()
    }


class Net(nn.Module):
    def __init__(self, activation, vocabulary, width):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        nn.init.normal_(self.words.weight, std=0.05)
        self.phrases = nn.Sequential(nn.Conv1d(width, width, 3), activation(width))
        hidden = [nn.Linear(width, width), activation(width)]
        self.head = nn.Sequential(nn.Dropout(0.5), *hidden, nn.Linear(width, 2))

    def forward(self, tokens):
        return self.head(self.phrases(self.words(tokens).transpose(1, 2)).amax(2))


def evaluate(activation, trial):
    settings = REDUCED | dict(trial.settings)
    splits = load(settings["folder"], settings["length"], settings["words"])
    x, y, x_scored, y_scored = (t.to(trial.device) for t in splits["train"] + splits[trial.split])
    torch.manual_seed(trial.seed)
    model = Net(activation, settings["words"], settings["width"]).to(trial.device)
    optimizer = torch.optim.Adam(model.parameters(), trial.lr, fused=True)
    for _ in range(settings["epochs"]):
        for rows in torch.randperm(len(x)).split(settings["batch"]):
            optimizer.zero_grad()
            functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
    with torch.no_grad():
        logits = model.eval()(x_scored)
    return 100.0 * (logits.argmax(1) == y_scored) + 0 * logits.sum()  # NaN: diverged
