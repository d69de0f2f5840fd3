"""Supervised grouping of genes by penalised logistic regression."""
