"""Gene sets, ontologies and genomic positions."""
