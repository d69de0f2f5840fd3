"""Decompositions with ``fit``, ``transform`` and ``project``."""
