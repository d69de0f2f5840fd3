"""Variational independent component analysis."""
