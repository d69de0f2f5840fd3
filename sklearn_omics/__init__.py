"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""
