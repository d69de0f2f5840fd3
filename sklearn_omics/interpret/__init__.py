"""Analyses that say what a component or a model means."""
