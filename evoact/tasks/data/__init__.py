"""Data sets: fetched, decoded once, and split."""
