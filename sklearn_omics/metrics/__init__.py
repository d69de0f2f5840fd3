"""Survival metrics and their scorers."""
