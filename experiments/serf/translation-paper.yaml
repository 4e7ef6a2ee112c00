# The paper's 20 epochs, on a Transformer of the size that is usual for Multi30k.
# Add `--set folder=FOLDER`.
task: translation.py:evaluate
lr: 0.0005
settings: {width: 256, layers: 3, heads: 8, dropout: 0.1, epochs: 20, batch: 128}
