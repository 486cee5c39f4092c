import asyncio

from smartair.rig.clock import SimulatedClock


async def test_a_hurried_clock_wakes_sleepers_in_order_and_waits_for_work():
    clock, woken = SimulatedClock(), []

    async def sleeper(seconds):
        await clock.sleep(seconds)
        with clock.held():
            await asyncio.sleep(0.02)
            woken.append(clock.now())

    with clock.hurry(1):
        ticking = asyncio.create_task(clock.run())
        await asyncio.gather(*map(sleeper, [86_400, 60, 3600]))
        ticking.cancel()
    assert woken == [60, 3600, 86_400]
