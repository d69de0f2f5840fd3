"""Ridge penalties chosen by marginal likelihood, for survival and for classes."""
