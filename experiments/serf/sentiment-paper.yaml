# Sized for IMDB's whole reviews. Add `--set folder=FOLDER`, with a review to each line.
task: sentiment.py:evaluate
settings: {length: 400, width: 250, words: 20000, epochs: 5}
