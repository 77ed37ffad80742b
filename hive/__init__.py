"""HIVE turns an idea into a tested project."""
