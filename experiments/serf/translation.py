"""A Transformer on Multi30k, German to English, scored by sacreBLEU, as a user's task.

evoact eval relu mish serf --task experiments/serf/translation.py:evaluate --set folder=FOLDER

The folder has `train`, `val` and `test_2016_flickr`, each as `.de.gz` and `.en.gz`.
`translation-paper.yaml` has the paper's scale. It needs `pip install sacrebleu`.
"""

import gzip
import re
from collections import Counter
from functools import cache
from pathlib import Path

import sacrebleu
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

import evoact

REDUCED = {"width": 128, "layers": 2, "heads": 4, "dropout": 0.0, "epochs": 2, "batch": 64}
FILES = {"train": "train", "val": "val", "test": "test_2016_flickr"}
MARKS = ["PAD", "UNKNOWN", "START", "END"]  # each is one token to sacreBLEU, and matches no word
PAD, UNKNOWN, START, END = range(4)
LONGEST = 64


@cache
def load(folder, language):
    """The words that occur twice in training, and each split as text and as numbers."""
    texts, tokens = {}, {}
    for split, name in FILES.items():
        with gzip.open(Path(folder, f"{name}.{language}.gz"), "rt", encoding="utf-8") as file:
            texts[split] = [line.strip().lower() for line in file]
        tokens[split] = [re.findall(r"\w+(?:[-']\w+)*|\S", line) for line in texts[split]]
    counts = Counter(word for line in tokens["train"] for word in line)
    words = MARKS + [word for word, count in counts.items() if count > 1]
    known = {word: number for number, word in enumerate(words)}

    def encode(line):
        return torch.tensor([START, *(known.get(w, UNKNOWN) for w in line[: LONGEST - 2]), END])

    return words, texts, {split: list(map(encode, lines)) for split, lines in tokens.items()}


class Translator(nn.Module):
    """torch's own Transformer, with ReLU. `evoact.replace` puts the activation in."""

    def __init__(self, source_words, target_words, width, layers, heads, dropout):
        super().__init__()
        self.source, self.target = (nn.Embedding(n, width) for n in (source_words, target_words))
        self.places = nn.Embedding(LONGEST, width)
        for table in (self.source, self.target, self.places):
            nn.init.normal_(table.weight, std=width**-0.5)
        self.core = nn.Transformer(
            width, heads, layers, layers, 2 * width, dropout, batch_first=True
        )

    def embed(self, table, tokens):
        return (table(tokens) + self.places.weight[: tokens.size(1)]) * table.embedding_dim**0.5

    def encode(self, source):
        return self.core.encoder(self.embed(self.source, source), None, source == PAD)

    def decode(self, source, memory, target):
        causal = self.core.generate_square_subsequent_mask(target.size(1), target.device)
        embedded = self.embed(self.target, target)
        return self.core.decoder(embedded, memory, causal, memory_key_padding_mask=source == PAD)

    def logits(self, states):
        return functional.linear(states, self.target.weight)

    def forward(self, source, target):
        return self.logits(self.decode(source, self.encode(source), target))

    def translate(self, source):
        """Greedy decoding."""
        memory, target = self.encode(source), source[:, :1]
        while target.size(1) < min(LONGEST, source.size(1) + 10):
            words = self.logits(self.decode(source, memory, target)[:, -1]).argmax(1)
            target = torch.cat([target, words[:, None]], 1)
            if (target == END).any(1).all():
                break
        return [row[1 : [*row, END].index(END)] for row in target.tolist()]


def batches(sentences, size, jitter):
    """The rows of each batch. Sentences of like length go together, which saves padding."""
    lengths = torch.tensor([len(sentence) for sentence in sentences])
    return (lengths + jitter * torch.rand(len(lengths))).argsort().split(size)


def evaluate(activation, trial):
    settings = REDUCED | dict(trial.settings)
    source_words, _, sources = load(settings["folder"], "de")
    words, references, targets = load(settings["folder"], "en")

    def padded(sentences, rows):
        return pad_sequence([sentences[row] for row in rows.tolist()], True).to(trial.device)

    torch.manual_seed(trial.seed)
    sizes = (settings[key] for key in ("width", "layers", "heads", "dropout"))
    model = Translator(len(source_words), len(words), *sizes).to(trial.device)
    example = padded(sources["train"], torch.arange(2)), padded(targets["train"], torch.arange(2))
    evoact.replace(model, activation, example)

    order = []
    for _ in range(settings["epochs"]):
        epoch = batches(targets["train"], settings["batch"], jitter=2)
        order += [epoch[place] for place in torch.randperm(len(epoch))]
    optimizer = torch.optim.Adam(model.parameters(), trial.lr, fused=True)
    for step, rows in enumerate(order):
        done = (step + 0.5) / len(order)
        optimizer.param_groups[0]["lr"] = trial.lr * min(done / 0.1, (1 - done) / 0.9)
        source, target = padded(sources["train"], rows), padded(targets["train"], rows)
        # On sentences this short, the fused attention kernels are the slow ones.
        with torch.autocast(source.device.type, torch.bfloat16), sdpa_kernel(SDPBackend.MATH):
            logits = model(source, target[:, :-1])
        loss = functional.cross_entropy(
            logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=PAD
        )
        if not loss.isfinite():
            return loss.item()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    scored, found = sources[trial.split], {}
    with torch.no_grad():
        for rows in batches(scored, 100, jitter=0):
            found |= zip(rows.tolist(), model.eval().translate(padded(scored, rows)), strict=True)
    lines = [" ".join(words[word] for word in found[row]) for row in range(len(scored))]
    return sacrebleu.corpus_bleu(lines, [references[trial.split]], force=True).score
