"""Checks made by code."""
