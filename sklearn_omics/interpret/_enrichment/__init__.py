"""Gene sets among a component's genes, or at the ends of its loadings."""
