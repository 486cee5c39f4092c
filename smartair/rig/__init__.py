"""Device roles, the clock, rig and job settings, and finding drivers."""
