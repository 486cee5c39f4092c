"""What every scanner must do. A driver of another package is put through it too."""

import asyncio

import numpy as np

from tests.drivers.helpers import collect, now, running


async def check_scanner(scanner, channels):
    """Takes a connected scanner, and gives what it read."""
    before = now()
    block = await collect(scanner, 0.1)
    assert block.values.shape[0] == len(block) and block.values.shape[1] >= channels
    assert np.isfinite(block.values).all()
    assert (np.diff(block.time) > 0).all() and (np.diff(block.arrived) >= 0).all()
    assert before - scanner.silence < block.arrived[0] <= block.arrived[-1] <= now()
    assert all(isinstance(claim, str) for claim in scanner.claims)

    async with running(scanner.read()):  # a read that is cancelled does no harm
        await asyncio.sleep(0)
    assert (await scanner.read()).time[0] > block.time[-1]

    await scanner.close()
    await scanner.close()
    assert await scanner.connect()
    assert len(await scanner.read())
    return block
