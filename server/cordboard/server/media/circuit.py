"""One call inside a worker: its connection joined to its channel of the engine."""

import socket
from collections.abc import Callable

from cordboard.engine.audio import Samples
from cordboard.engine.channel import Channel
from cordboard.engine.messages import Command, Event, Listen, Play, PromptStopped
from cordboard.server.media.connection import Connection
from cordboard.server.media.jitter import JitterBuffer
from cordboard.server.media.keys import KEYS, Twins
from cordboard.server.media.messages import Failed, Happened, MarkKind, MediaStats, Report, Stream
from cordboard.server.media.settings import MediaSettings
from cordboard.server.media.tap import Tap

_YOUNG_FRAMES = 300


class Circuit:
    def __init__(
        self,
        sockets: tuple[socket.socket, socket.socket],
        channel: Channel,
        settings: MediaSettings,
        report: Callable[[Report], object],
    ) -> None:
        self.channel = channel
        self.tap: Tap | None = None
        self._jitter = JitterBuffer(settings.jitter_ms, self._slip)
        self.connection = Connection(sockets, self._jitter, self.press)
        self._settings = settings
        self._report = report
        self._stream: Stream | None = None
        self._partner: Circuit | None = None
        self._heard: Samples | None = None
        self._twins = Twins()
        self._paused = self._secret = False
        self._serial = 0
        self._frames = 0

    @property
    def young(self) -> bool:
        """Its first prompt is still playing, as a rule, and its dearer part is yet to come."""
        return self._frames < _YOUNG_FRAMES

    def send(self) -> None:
        """Send what the last step made."""
        played = self._partner._heard if self._partner else self.channel.output
        self.connection.send(played)
        if self.tap and self._heard is not None:
            self.tap.add(self._heard, self._jitter.lost, played, self._secret or self.channel.secret)

    def push(self) -> None:
        """Give the engine the caller's next frame."""
        self._heard = self._jitter.pop()
        self.channel.push(self._heard, self._jitter.lost)
        self._frames += 1
        if self.tap:
            self._secret = self.channel.secret  # The step may end the turn, but this frame is still in it.

    def pass_second(self) -> None:
        self.connection.pass_second()
        if self._stream:
            waiting = self._stream.held or not self._stream.sending
            limit_s = self._settings.hold_timeout_s if waiting else self._settings.timeout_s
            if self.connection.silent_s > limit_s:
                self._report(Failed(f"media timeout: nothing received for {limit_s:g} s"))

    def configure(self, stream: Stream) -> None:
        self.connection.configure(stream)
        self._stream = stream
        self._update_pause()

    def run(self, serial: int, command: Command) -> None:
        self._serial = serial
        self.channel.command(command)
        if self.tap:
            if isinstance(command, Play):
                self.tap.end_turn()
            else:
                self.tap.begin_turn(isinstance(command, Listen) and command.secret)
        self._mark(MarkKind.COMMAND, serial)

    def cancel(self) -> None:
        self.channel.cancel()
        self._mark(MarkKind.CANCEL)
        if self.tap:
            self.tap.end_turn()

    def announce(self, event: Event) -> None:
        self._report(Happened(self._serial, event))
        if self.tap and not isinstance(event, PromptStopped):
            self.tap.end_turn()

    def press(self, key: str, signalled: bool = False) -> None:
        if len(key) != 1 or key not in KEYS or not self._twins.is_new(key, signalled, self._frames):
            return
        if self._partner:
            self._partner.connection.sender.press(key)
            return
        self.channel.press(key)
        if not self.channel.secret:
            self._mark(MarkKind.KEY, key)

    def bridge(self, other: Circuit | None) -> None:
        for circuit in (self, other):
            if circuit and circuit._partner:
                circuit._partner._join(None)
        self._join(other)
        if other:
            other._join(self)

    def start_tap(self) -> None:
        self.tap = Tap(self._frames, self._report)

    def close(self) -> MediaStats:
        self.bridge(None)
        if self.tap:
            self.tap.close()
        stats = self.connection.close()
        # These two refer back to us. Left to the cycle collector, hundreds of ended calls would pile up.
        del self.connection, self._jitter
        return stats

    def _join(self, partner: Circuit | None) -> None:
        self._partner = partner
        self._update_pause()

    def _update_pause(self) -> None:
        paused = bool(self._partner or (self._stream and self._stream.held))
        if paused != self._paused:
            self._paused = paused
            self.channel.hold(paused)
            self._mark(MarkKind.HOLD, int(paused))

    def _slip(self, samples: int) -> None:
        self.channel.slip(samples)
        self._mark(MarkKind.SLIP, samples)

    def _mark(self, kind: MarkKind, value: int | str = 0) -> None:
        if self.tap:
            self.tap.mark(kind, value)
