"""Comparisons with peers, and the papers' experiments. Run each from the project's root with `python -m`."""
