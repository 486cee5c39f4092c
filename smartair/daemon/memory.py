"""Giving memory back. Left alone, glibc keeps freed arrays of up to 32 MB, in a heap for each thread."""

import ctypes

MMAP_THRESHOLD, ARENA_MAX = -3, -8  # mallopt's names


def be_frugal() -> None:
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(MMAP_THRESHOLD, 3_000_000)
        mallopt(ARENA_MAX, 1)
