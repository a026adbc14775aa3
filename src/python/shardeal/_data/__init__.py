"""Data sets, their views, and their statistics."""
