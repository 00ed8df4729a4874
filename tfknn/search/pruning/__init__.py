"""Filters, which only say which rows brute force may skip."""
