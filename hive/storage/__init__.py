"""Atomic files and the audit trail."""
