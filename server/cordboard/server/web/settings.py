"""The `[http]` table of the settings."""

import ipaddress
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SecretStr


class IceServer(BaseModel):
    """A STUN or TURN server, for browser calls that cross a NAT."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = Field(pattern=r"^(stun|turns?):\S+$")
    username: str | None = None
    password: SecretStr | None = None


class HttpSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)  # 0 takes a free one.
    token: Annotated[SecretStr, Field(min_length=16)] | None = None
    ice_servers: tuple[IceServer, ...] = ()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
