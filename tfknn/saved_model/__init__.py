"""Exports: the format and its migrations, the signatures, and the folders of versions."""
