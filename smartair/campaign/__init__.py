"""Terrain, profiles, and `Study`, the campaign's learner."""
