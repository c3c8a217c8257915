import asyncio

import pytest
from spectracage_service._queue import Turns


@pytest.mark.parametrize("divisor", [2, 0])
def test_a_client_that_leaves_does_not_spoil_the_turn_of_the_others(divisor):
    turns = Turns(lambda jobs: [job / divisor for job in jobs])

    async def ask():
        first, *others = (asyncio.create_task(turns.answer(job)) for job in (2, 4, 6))
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.wait_for(asyncio.gather(*others, return_exceptions=True), 5)

    answers = asyncio.run(ask())
    if divisor:
        assert answers == [2, 3]
    else:
        assert [*map(type, answers)] == [ZeroDivisionError] * 2
