"""The part of the API that makes, follows and ends calls."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from cordboard.dialogs.leg import Outcome
from cordboard.server.media.pool import Overloaded
from cordboard.server.records.archive import Archive
from cordboard.server.web.exchange import Exchange
from cordboard.server.web.live import LiveEvents
from cordboard.server.web.record_routes import CallId, Name, gives
from cordboard.server.webrtc.calls import BrowserCalls


class Service(BaseModel):
    name: str
    hint: str = Field(description="What to say to it.")


class Status(BaseModel):
    version: str
    node: str
    ready: bool
    live_calls: int = Field(description="On this node.")
    recording: bool
    records_fault: str | None = Field(description="Why records cannot be stored just now.")
    needs_token: bool
    services: list[Service]


class Origination(BaseModel):
    destination: str = Field(min_length=1, max_length=256, description="A number, a name or a SIP address.")
    dialog: str


class Originated(BaseModel):
    outcome: Outcome
    id: str | None = Field(None, description="The call's id, if it was answered.")


class Offer(BaseModel):
    dialog: str
    sdp: str = Field(
        description="With its ICE candidates: one audio stream with PCMU, and a data channel for keys."
    )


class Answer(BaseModel):
    id: str
    sdp: str


def call_routes(
    exchange: Exchange,
    browsers: BrowserCalls,
    live: LiveEvents,
    archive: Archive,
    status: Callable[[], Status],
) -> APIRouter:
    routes = APIRouter()

    def admit(dialog: str) -> None:
        if dialog not in exchange.services():
            raise HTTPException(404, f"there is no such dialog; there are {', '.join(exchange.services())}")
        if not exchange.is_ready():
            raise Overloaded("the server is starting, full or shutting down")

    @routes.get("/status")
    async def get_status() -> Status:
        return status()

    @routes.get("/events", **gives("text/event-stream"))
    async def follow_events(call: Name = None) -> Response:
        """This node's calls, or one of them, from now on."""
        headers = {"x-accel-buffering": "no"}  # Or nginx would hold the events back.
        return StreamingResponse(live.stream(call), media_type="text/event-stream", headers=headers)

    @routes.post("/calls", status_code=201)
    async def originate(order: Origination, response: Response) -> Originated:
        """Place a call and run a dialog on it. It gives 201 on an answer, and 200 if there was none."""
        admit(order.dialog)
        placed = await exchange.originate(order.destination, order.dialog)
        if placed is Outcome.NOT_ALLOWED:
            raise HTTPException(403, "that destination is not on the allow-list")
        if isinstance(placed, Outcome):
            response.status_code = 200
            return Originated(outcome=placed, id=None)
        return Originated(outcome=Outcome.ANSWERED, id=placed)

    @routes.post("/calls/{call_id}/hangup", status_code=202)
    async def hang_up(call_id: CallId) -> None:
        """End a call. One on another node ends within about a second."""
        if not await exchange.hang_up(call_id) and not await asyncio.to_thread(
            archive.ask_to_hang_up, call_id
        ):
            raise HTTPException(404, "there is no such live call")

    @routes.post("/webrtc/configuration")
    async def prepare_browser_call() -> dict[str, list[dict[str, str]]]:
        """Start the WebRTC gateway, and give the configuration for an `RTCPeerConnection`."""
        await browsers.gateway()
        return {"iceServers": browsers.ice_servers}

    @routes.post("/webrtc/calls", status_code=201)
    async def answer_browser_call(offer: Offer) -> Answer:
        admit(offer.dialog)
        call_id, sdp = await browsers.answer(offer.sdp, offer.dialog)
        return Answer(id=call_id, sdp=sdp)

    return routes
