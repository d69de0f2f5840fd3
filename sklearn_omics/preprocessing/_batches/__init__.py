"""Batch correction by empirical Bayes."""
