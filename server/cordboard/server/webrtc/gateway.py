"""The gateway process. It reads orders on its standard input, and reports on its standard output.

Orders are `[id, "open", {...}]` and `[id, "close", null]`. Reports are `[id, kind, value]`, where the kind is
"answer", "refused", "key", or a new state of the connection, such as "connected", "closed" or "failed".
"""

import asyncio
import contextlib
import itertools
import json
import sys
from typing import Any

from aiortc import (
    RTCBundlePolicy,
    RTCConfiguration,
    RTCIceServer,
    RTCPeerConnection,
    RTCRtpSender,
    RTCSessionDescription,
)

from cordboard.server.records.child import LINE_BYTES, report, stay_until_input_ends
from cordboard.server.webrtc.candidates import choose_addresses, take_over_gathering
from cordboard.server.webrtc.relay import PCMU_TYPE, Relay

KEYS = frozenset("0123456789*#ABCD")
MOST_KEYS = 1000  # In a call. A flood of them would keep the control process from its other calls.
PCMU = [codec for codec in RTCRtpSender.getCapabilities("audio").codecs if codec.mimeType == "audio/PCMU"]


async def serve_call(call_id: str, order: dict[str, Any], over: asyncio.Event) -> None:
    with contextlib.suppress(Exception):  # A fault in closing one call must not end the others.
        async with contextlib.AsyncExitStack() as stack:
            try:
                report([call_id, "answer", await answer(call_id, order, stack)])
            except Exception as error:  # aiortc meets a bad offer with errors of many kinds.
                report([call_id, "refused", str(error) or type(error).__name__])  # Before "closed" is.
            else:
                await over.wait()


async def answer(call_id: str, order: dict[str, Any], stack: contextlib.AsyncExitStack) -> dict[str, object]:
    # An empty list, unlike None, keeps aiortc from asking a public STUN server.
    servers = [RTCIceServer(**server) for server in order["ice_servers"]]
    peer = RTCPeerConnection(RTCConfiguration(servers, bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))
    stack.push_async_callback(peer.close)
    audio = peer.addTransceiver("audio", "sendrecv")
    audio.setCodecPreferences(PCMU)
    relay = stack.enter_context(contextlib.closing(Relay(audio, order["port"])))
    presses = itertools.count()

    def take_key(key: str | bytes) -> None:
        if key in KEYS and next(presses) < MOST_KEYS:
            report([call_id, "key", key])

    peer.on("connectionstatechange", lambda: report([call_id, peer.connectionState, None]))
    peer.on("datachannel", lambda channel: channel.on("message", take_key))
    offer = choose_addresses(order["sdp"], order["host"])
    await peer.setRemoteDescription(RTCSessionDescription(offer, "offer"))
    if audio.mid is None or len(peer.getTransceivers()) > 1:
        raise ValueError("it needs one audio stream and no video")
    await peer.setLocalDescription(await peer.createAnswer())
    if f"a=rtpmap:{PCMU_TYPE} PCMU/8000" not in peer.localDescription.sdp:
        raise ValueError(f"PCMU must have the payload type {PCMU_TYPE}")
    return {"sdp": peer.localDescription.sdp, "port": relay.port}


async def main() -> None:
    stay_until_input_ends()
    take_over_gathering()
    orders = asyncio.StreamReader(LINE_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(orders), sys.stdin
    )
    endings: dict[str, asyncio.Event] = {}
    async with asyncio.TaskGroup() as calls:
        async for line in orders:
            with contextlib.suppress(json.JSONDecodeError):  # The last line of a server that was killed.
                call_id, kind, order = json.loads(line)
                if kind == "open":
                    endings[call_id] = asyncio.Event()
                    calls.create_task(serve_call(call_id, order, endings[call_id]))
                elif call_id in endings:
                    endings.pop(call_id).set()
        for over in endings.values():
            over.set()


if __name__ == "__main__":
    asyncio.run(main())
