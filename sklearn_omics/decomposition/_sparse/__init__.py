"""The sparse latent factor model."""
