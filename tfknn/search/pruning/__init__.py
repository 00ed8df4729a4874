"""Filters, which only say which rows brute force may skip. `pipeline.py` is the place to start."""
