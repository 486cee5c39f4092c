"""Drivers for real devices, one module each."""
