"""A media worker: the process that carries calls, all of them in one tick every 20 ms."""

import contextlib
import dataclasses
import gc
import resource
import select
import signal
import socket
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any

from cordboard.engine.audio import FRAME_MS
from cordboard.engine.channel import Channel
from cordboard.engine.engine import Engine
from cordboard.engine.errors import CordboardError
from cordboard.engine.messages import Listen
from cordboard.server.media import messages
from cordboard.server.media.circuit import Circuit
from cordboard.server.media.link import Link
from cordboard.server.media.messages import Failed, Load, MediaStats, Report, Request
from cordboard.server.media.ports import PortRange
from cordboard.server.media.settings import MediaSettings

TICK_S = FRAME_MS / 1000
TICKS_A_SECOND = 1000 // FRAME_MS
MOST_PACKETS_A_TICK = 8  # From one socket, so that a flood on one call leaves time for the others.
MOST_REQUESTS_A_TICK = 100
LONGEST_CATCH_UP_S = 1.0


class Worker:
    """The work of a tick, without its timing."""

    def __init__(self, engine: Engine, settings: MediaSettings) -> None:
        self.reports: list[tuple[int, Report]] = []
        self._engine = engine
        self._settings = settings
        self._ports = PortRange(settings.even_ports)
        self._circuits: dict[int, Circuit] = {}
        self._by_channel: dict[Channel, Circuit] = {}
        self._by_socket: dict[int, Circuit] = {}
        self._by_phase: list[set[Circuit]] = [set() for _ in range(TICKS_A_SECOND)]
        self._poll = select.poll()
        self._kept: dict[int | None, Any] = {None: None}
        self._ticks = 0

    def load(self, busy: float, late: float) -> Load:
        return Load(busy, late, len(self._circuits), sum(each.young for each in self._circuits.values()))

    def send(self) -> None:
        for circuit in self._circuits.values():
            circuit.send()

    def skip(self, ticks: int) -> None:
        for circuit in self._circuits.values():
            circuit.connection.sender.skip(ticks)

    def step(self, has_time: Callable[[], bool] = lambda: True) -> None:
        for _ in range(MOST_PACKETS_A_TICK):
            if not (readable := self._poll.poll(0)):
                break
            for descriptor, _events in readable:
                self._by_socket[descriptor].connection.receive()
        for circuit in self._circuits.values():
            circuit.push()
        for channel, event in self._engine.step(has_time):
            self._by_channel[channel].announce(event)
        self._ticks += 1
        for circuit in self._by_phase[self._ticks % TICKS_A_SECOND]:
            circuit.pass_second()

    def handle(self, number: int, request: Request) -> None:
        try:
            self._handle(number, request)
        except Exception as error:  # One call's fault must not end the others.
            if not isinstance(error, OSError | ValueError):
                traceback.print_exc()
            self.reports.append((number, Failed(f"media failed: {error}")))

    def _handle(self, number: int, request: Request) -> None:
        match request:
            case messages.Keep(None):
                del self._kept[number]
            case messages.Keep(value):
                self._kept[number] = value
            case messages.Open(host):
                self._open(number, host)
            case messages.Close():
                self.reports.append(
                    (number, self._close(number) if number in self._circuits else MediaStats())
                )
            case messages.Stream():
                self._circuits[number].configure(request)
            case messages.Run(serial, command, network, keys):
                if isinstance(command, Listen):
                    command = dataclasses.replace(command, network=self._kept[network], keys=self._kept[keys])
                self._circuits[number].run(serial, command)
            case messages.Cancel():
                self._circuits[number].cancel()
            case messages.Press(key):
                self._circuits[number].press(key, signalled=True)
            case messages.Bridge(other):
                self._circuits[number].bridge(self._circuits.get(other) if other else None)
            case messages.StartTap():
                self._circuits[number].start_tap()

    def _open(self, number: int, host: str) -> None:
        sockets = self._ports.bind(host)
        channel = self._engine.open()
        circuit = Circuit(
            sockets, channel, self._settings, lambda report: self.reports.append((number, report))
        )
        self._circuits[number] = self._by_channel[channel] = self._by_socket[sockets[0].fileno()] = circuit
        self._by_phase[number % TICKS_A_SECOND].add(circuit)
        self._poll.register(sockets[0], select.POLLIN)
        self.reports.append((number, messages.Opened(sockets[0].getsockname()[1])))

    def _close(self, number: int) -> MediaStats:
        circuit = self._circuits.pop(number)
        self._poll.unregister(circuit.connection.socket)
        del self._by_channel[circuit.channel], self._by_socket[circuit.connection.socket.fileno()]
        self._by_phase[number % TICKS_A_SECOND].remove(circuit)
        stats = circuit.close()
        self._engine.close(circuit.channel)
        return stats


class Pacer:
    """Ticks are due at fixed times from the start, so one that comes late delays no other."""

    def __init__(self, now_s: float) -> None:
        self.due_s = now_s

    def has_time(self) -> bool:
        return time.monotonic() < self.due_s + TICK_S

    def advance(self, now_s: float) -> int:
        """Move on to the next tick. Return how many are given up, after a stall too long to make good."""
        behind_s = now_s - self.due_s
        skipped = int(behind_s / TICK_S) if behind_s > LONGEST_CATCH_UP_S else 0
        self.due_s += (1 + skipped) * TICK_S
        return skipped


def serve(
    worker: Worker,
    inbox: deque[tuple[int, Request] | None],
    link: Link[list[tuple[int, Report]], tuple[int, Request]],
) -> None:
    """Tick until control goes away. Packets leave first, so that their pace does not follow the engine's."""
    link.send([(0, Load())])
    pacer = Pacer(time.monotonic())
    while True:
        began_s, cpu_s, idle_s, late = time.monotonic(), time.process_time(), 0.0, 0
        for _ in range(TICKS_A_SECOND):
            if (wait_s := pacer.due_s - time.monotonic()) > 0:
                time.sleep(wait_s)
                idle_s += wait_s
            worker.send()
            late += time.monotonic() - pacer.due_s > TICK_S
            for _ in range(min(len(inbox), MOST_REQUESTS_A_TICK)):
                if (message := inbox.popleft()) is None:
                    return
                worker.handle(*message)
            worker.step(pacer.has_time)
            if worker.reports:
                link.send(worker.reports)
                worker.reports = []
            if skipped := pacer.advance(time.monotonic()):
                worker.skip(skipped)
        # Waiting for a shared core counts, within reason: refusing calls cannot cure a busy neighbour.
        elapsed_s = time.monotonic() - began_s
        busy_s = min(elapsed_s - idle_s, 1.5 * (time.process_time() - cpu_s))
        worker.reports.append((0, worker.load(busy_s / elapsed_s, late / TICKS_A_SECOND)))


def main() -> None:
    # A service manager signals every process at once, but calls must go on while control drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with contextlib.suppress(ValueError):  # macOS calls its limit infinite, and refuses that.
        resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    inbox: deque[tuple[int, Request] | None] = deque()
    link: Link[list[tuple[int, Report]], tuple[int, Request]]
    link = Link(socket.socket(fileno=int(sys.argv[1])), inbox.append)
    try:
        worker = Worker(Engine(), MediaSettings.model_validate_json(sys.argv[2]))
    except CordboardError as error:
        link.send([(0, Failed(str(error)))])
        link.close()
        link.wait()
        return
    gc.collect()
    gc.freeze()  # A full collection over numba's and NumPy's objects would take several ticks.
    sys.setswitchinterval(0.001)
    serve(worker, inbox, link)


if __name__ == "__main__":
    main()
