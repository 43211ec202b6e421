"""The control side, with real worker processes."""

import asyncio
import gc
import signal
from unittest import mock

import pytest
import pytest_asyncio

from cordboard.dialogs.leg import HungUp
from cordboard.engine.audio import silence
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.messages import Listen, Play, Played
from cordboard.server.media.leg import MediaLeg
from cordboard.server.media.messages import Keep, Load, Stream
from cordboard.server.media.pool import MediaPool, Overloaded
from cordboard.server.media.settings import MediaSettings
from cordboard.server.records.facts import Party

pytestmark = pytest.mark.asyncio(loop_scope="module")


class Leg(MediaLeg):
    disconnects = 0

    def disconnect(self):
        self.disconnects += 1


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def pool():
    pool = MediaPool(MediaSettings(workers=2, calls_per_worker=2, hold_timeout_s=1))
    await pool.start()
    yield pool
    assert pool.calls == 0
    await pool.stop()
    assert [worker.process.returncode for worker in pool.workers] == [0, 0]


async def new_leg(pool, near=None):
    return Leg(await pool.open(near and near.media), "", "", {})


async def close(*legs):
    for leg in legs:
        await leg.hang_up()
        await leg.media.close()


async def test_calls_spread_over_the_workers_up_to_the_limit_and_second_legs_stay_near(pool):
    sessions = await asyncio.gather(*(pool.open() for _ in range(4)))
    assert [len(worker.sessions) for worker in pool.workers] == [2, 2]
    assert len({session.port for session in sessions}) == 4
    assert pool.full
    with pytest.raises(Overloaded, match="full"):
        await pool.open()
    second = await pool.open(sessions[1])
    assert second.worker is sessions[1].worker
    await asyncio.gather(*(session.close() for session in [*sessions, second]))
    assert not pool.full


async def test_a_strained_worker_takes_no_new_call(pool):
    for worker in pool.workers:
        worker.load = Load(busy=0.6, late=0.3)
    with pytest.raises(Overloaded):
        await pool.open()
    await until(lambda: not any(worker.strained for worker in pool.workers))


@pytest.mark.parametrize(
    ("seconds", "strained"),
    [
        ([Load(0.8, calls=100)] * 10, False),
        ([Load(0.8, calls=100, young=80)] * 10, True),
        ([Load(1.0, calls=100)] * 10 + [Load(0.6, calls=100)], True),
        ([Load(0.7, calls=100)] * 10 + [Load(0.95, calls=100)] * 2, False),
        ([Load(0.7, calls=100)] * 10 + [Load(1.0, calls=100)], True),
        ([Load(0.05, calls=2)] * 30, False),
    ],
    ids=[
        "room",
        "callers yet to speak",
        "one quiet second",
        "many speak at once",
        "swamped",
        "a crowd after a lull",
    ],
)
async def test_room_is_judged_by_what_calls_will_cost(pool, seconds, strained):
    worker = pool.workers[0]
    worker._handle([(0, load) for load in seconds])
    with mock.patch.object(worker, "sessions", dict.fromkeys(range(100))):
        assert worker.strained is strained


async def test_an_address_that_cannot_be_bound_is_refused_with_its_cause(pool):
    with pytest.raises(Overloaded, match="assign requested address"):
        await pool.open(host="192.0.2.1")
    await until(lambda: pool.calls == 0)


async def test_a_cancelled_command_gives_way_and_a_closed_session_says_hung_up(pool):
    session = await pool.open()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(session.run(Play(silence(60_000))), 0.05)
    assert await session.run(Play(silence(40))) == Played(40)
    playing = asyncio.create_task(session.run(Play(silence(60_000))))
    await asyncio.sleep(0)
    assert await session.close() == await session.close()
    for command in (playing, session.run(Play(silence(20)))):
        with pytest.raises(HungUp):
            await command


async def test_a_grammar_crosses_once_and_is_let_go_with_ours(pool, monkeypatch):
    session, kept = await pool.open(), []
    send = session.worker.send

    def spy(number, request):
        if isinstance(request, Keep):
            kept.append(request.value is not None)
        send(number, request)

    monkeypatch.setattr(session.worker, "send", spy)
    keys = WordGraph.of_phrases([["7"]])
    for _ in range(2):
        session.press("7")
        assert (await session.run(Listen(silence(0), None, keys))).keys == "7"
    assert kept == [True]
    del keys
    gc.collect()
    await until(lambda: kept == [True, False])
    await session.close()


async def test_a_bridge_ends_with_either_party_and_a_second_leg_with_the_first(pool):
    first = await new_leg(pool)
    second, third = await new_leg(pool, first), await new_leg(pool, first)
    first.adopt(second)
    first.adopt(third)
    asyncio.get_running_loop().call_later(0.1, second.end, "BYE")
    assert await first.bridge(second) > 0
    assert await first.run(Play(silence(40))) == Played(40)
    await close(first, second, third)
    assert [(leg.ended_by, leg.disconnects) for leg in (first, second, third)] == [
        (Party.DIALOG, 1),
        (Party.CALLER, 0),
        (Party.SERVER, 1),
    ]


async def test_a_media_timeout_hangs_up(pool):
    leg = await new_leg(pool)
    leg.media.configure(Stream(None, held=True))
    with pytest.raises(HungUp):
        await leg.pause(60)
    assert (leg.end_reason, leg.disconnects) == ("media timeout: nothing received for 1 s", 1)
    await close(leg)


async def test_a_dead_worker_ends_its_own_calls_and_is_replaced(pool):
    doomed, spared = await new_leg(pool), await new_leg(pool)
    doomed.media.worker.process.send_signal(signal.SIGKILL)
    with pytest.raises(HungUp):
        await doomed.run(Play(silence(60_000)))
    assert (doomed.end_reason, doomed.disconnects) == ("the media worker died", 1)
    assert await spared.run(Play(silence(40))) == Played(40)
    await until(lambda: all(worker.ready for worker in pool.workers))
    later = await new_leg(pool)
    assert later.media.worker not in (doomed.media.worker, spared.media.worker)
    assert await later.run(Play(silence(40))) == Played(40)
    await close(doomed, spared, later)
