"""Figures, the live page and the report."""
