"""Frames, legs and the free space."""
