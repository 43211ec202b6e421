import pytest

from cordboard.server.media.keys import END, EVENT, KEYS, KeyEvents, Twins
from cordboard.server.media.rtp import Packet, Reception


def press(key, timestamp, frames=5):
    """Return a press as (marker, timestamp, payload) for each of its packets."""
    event = KEYS.index(key)
    going = [(n == 1, timestamp, EVENT.pack(event, 10, 160 * n)) for n in range(1, frames)]
    return going + [(False, timestamp, EVENT.pack(event, END | 10, 160 * frames))] * 3


def restamped(packets, step=160):
    return [(marker, timestamp + step * n, payload) for n, (marker, timestamp, payload) in enumerate(packets)]


def heard(packets, order=None):
    events, reception = KeyEvents(), Reception()
    sent = [Packet(101, marker, n, stamp, 1, payload) for n, (marker, stamp, payload) in enumerate(packets)]
    arrived = [sent[index] for index in order] if order else sent
    return "".join(events.hear(packet, reception.count(packet)) or "" for packet in arrived)


FIVE, AGAIN = press("5", 1000), press("5", 2200)


@pytest.mark.parametrize(
    ("packets", "keys"),
    [
        pytest.param([p for n, key in enumerate(KEYS) for p in press(key, 1200 * n)], KEYS, id="every key"),
        pytest.param(FIVE[:1], "5", id="at its first packet"),
        pytest.param(FIVE + AGAIN, "55", id="two presses"),
        pytest.param(press("5", 0, 2) + press("5", 640, 2), "55", id="two presses of a fast dialler"),
        pytest.param(FIVE[:4] + restamped(FIVE[4:]), "5", id="three timestamps on the ends"),
        pytest.param(FIVE[:4] + restamped(press("5", 1800)[4:]), "5", id="ends stamped as they leave"),
        pytest.param(restamped(FIVE) + restamped(press("5", 2600)), "55", id="every packet restamped"),
        pytest.param(FIVE[1:] + AGAIN[1:], "55", id="first packets lost"),
        pytest.param(FIVE[:4] + AGAIN[1:], "55", id="the ends and the next start lost"),
        pytest.param(FIVE[4:] + AGAIN[4:], "55", id="ends alone"),
        pytest.param(FIVE + FIVE + press("6", 1000), "556", id="a clock that stands still"),
        pytest.param(FIVE[:1] * 3 + FIVE[1:], "5", id="the start sent three times"),
        pytest.param(press("5", 0, 409)[:-3] + press("5", 0xFFFF)[1:], "5", id="held for nine seconds"),
        pytest.param([(True, 0, EVENT.pack(16, 0, 160)), (True, 900, b"\5")], "", id="flash, and a stub"),
    ],
)
def test_each_press_counts_once(packets, keys):
    assert heard(packets) == keys


def test_packets_that_are_overtaken_add_no_press():
    assert heard(FIVE + press("6", 2200), [1, 2, 4, 0, 7, 5, 8, 6, 3, 11]) == "56"


def test_a_press_by_event_and_by_info_counts_once_but_two_presses_count_twice():
    twins = Twins()
    arrivals = [(False, 0), (False, 8), (True, 9), (True, 14), (True, 400), (True, 410), (False, 900)]
    new = [twins.is_new("1", signalled, frame) for signalled, frame in arrivals]
    assert new == [True, True, False, False, True, True, True]
