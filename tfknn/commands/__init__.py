"""Flags in, library calls, printed result. No other part reads flags or prints."""
