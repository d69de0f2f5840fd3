"""Survival outcomes and the models that predict them."""
