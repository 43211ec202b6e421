"""The `[media]` table of the settings."""

import enum
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Port = Annotated[int, Field(ge=1024, le=65535)]


class Latching(enum.StrEnum):
    """Whose RTP may stand in for the address in the SDP, which is wrong when the peer is behind NAT."""

    OFF = "off"  # Nobody's: we hear the SDP's host alone, and always send to the SDP's address.
    SIGNALLING = "signalling"  # That of the SDP's host, or of the host that the signalling came from.
    ANY = "any"


class MediaSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    workers: int = Field(1, ge=1, le=256, description="Media processes; each can fill one core.")
    calls_per_worker: int = Field(300, ge=1, description="Calls beyond this are refused with 503.")
    rtp_ports: tuple[Port, Port] = Field(
        (10000, 19999), description="The first and last UDP port for media; a call takes two."
    )
    jitter_ms: int = Field(
        20, ge=0, le=200, description="The least that received audio waits; it grows when packets come late."
    )
    timeout_s: float = Field(60, gt=0, description="A call that sends no media for this long is ended.")
    hold_timeout_s: float = Field(1800, gt=0, description="The same, while the call is on hold.")
    drain_s: float = Field(300, ge=0, description="How long live calls may go on after SIGTERM.")

    @property
    def even_ports(self) -> range:
        """RTP takes an even port and RTCP the one above (RFC 3550 §11)."""
        first, last = self.rtp_ports
        return range(first + first % 2, last, 2)

    @model_validator(mode="after")
    def _has_room_for_a_call(self) -> Self:
        if not self.even_ports:
            raise ValueError("rtp_ports must span an even port and the one above it")
        return self
