"""Planners, and `Survey`, which composes a model, its fits and a planner."""
