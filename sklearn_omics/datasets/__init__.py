"""Simulators that return their truth, and public cohorts."""
