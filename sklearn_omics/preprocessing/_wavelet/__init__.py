"""Wavelet denoising along the genome."""
