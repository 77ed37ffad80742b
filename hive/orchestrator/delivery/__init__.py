"""Finishing verified work and handing it over."""
