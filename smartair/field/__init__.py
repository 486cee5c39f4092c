"""Reconstructing a mean flow from samples: COMTree and the smooth field."""
