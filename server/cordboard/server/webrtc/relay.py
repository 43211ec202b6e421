"""Passing RTP packets between a browser and a media worker, undecoded and without delay.

aiortc's tracks would decode and encode each packet in threads, and hold 80 ms in a jitter buffer in front of
the worker's own. It has no public way past them, so the private names that we need are all in this file.
"""

import asyncio
import contextlib
import socket
import struct

from aiortc import RTCRtpTransceiver
from aiortc.rtp import RtpPacket

_HEADER = struct.Struct("!BBHII")
PCMU_TYPE = 0


class Relay:
    def __init__(self, audio: RTCRtpTransceiver, worker_port: int) -> None:
        self._sender = audio.sender
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.connect(("127.0.0.1", worker_port))
        self.port: int = self._socket.getsockname()[1]
        self._readable = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._socket, self._readable.set)
        audio.receiver._handle_rtp_packet = self._to_worker  # type: ignore[method-assign]
        self._pump = asyncio.create_task(self._to_browser())

    def close(self) -> None:
        self._pump.cancel()
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()

    async def _to_worker(self, packet: RtpPacket, arrival_time_ms: int) -> None:
        kind = packet.marker << 7 | packet.payload_type
        header = _HEADER.pack(0x80, kind, packet.sequence_number, packet.timestamp, packet.ssrc)
        with contextlib.suppress(OSError):  # The worker's port closes a moment before ours.
            self._socket.send(header + packet.payload)

    async def _to_browser(self) -> None:
        source = self._sender._ssrc.to_bytes(4)  # The one that our SDP names.
        while await self._readable.wait():
            self._readable.clear()
            with contextlib.suppress(OSError):
                packet = self._socket.recv(2048)
                if len(packet) > _HEADER.size and packet[1] & 0x7F == PCMU_TYPE:
                    await self._sender.transport._send_rtp(packet[:8] + source + packet[12:])
