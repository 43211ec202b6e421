"""The `[sip]` and `[trunks.NAME]` sections of the settings."""

import os
import re
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    IPvAnyAddress,
    IPvAnyNetwork,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from cordboard.server.media.settings import Latching
from cordboard.server.sip.fields import as_ip

Port = Annotated[int, Field(ge=0, le=65535)]
UserPart = Annotated[str, Field(pattern=r"^[ -~]+$")]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def _beside_settings(value: object, info: ValidationInfo) -> object:
    return (info.context or Path()) / value if isinstance(value, str) else value


def _host(text: str) -> str:
    if not (as_ip(text) or re.fullmatch(r"[A-Za-z0-9._-]+", text)):
        raise ValueError("give a host name or an address alone; the port goes in `port`")
    return text


Host = Annotated[str, AfterValidator(_host)]
File = Annotated[FilePath, BeforeValidator(_beside_settings)]


class SipSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    bind: Annotated[list[IPvAnyAddress], OneOrMore, Field(min_length=1)] = [IPv4Address("127.0.0.1")]
    port: Port = 5060  # UDP and TCP; 0 takes a free one.
    advertise: IPvAnyAddress | None = None
    tls_port: Port = 5061  # Opened only with a certificate.
    certificate: File | None = None
    private_key: File | None = None
    client_ca_file: File | None = None  # With it, TLS clients must show a certificate.
    max_call_s: float = Field(default=4 * 3600, gt=0)
    session_s: int = Field(default=1800, ge=90)
    max_half_open: int = Field(default=500, ge=1)
    max_calls_per_second: int = Field(default=200, ge=1)
    max_connections: int = Field(default=200, ge=1)
    retry_after_s: int = Field(default=5, ge=1)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.private_key or self.client_ca_file) and not self.certificate:
            raise ValueError("`private_key` and `client_ca_file` need a `certificate`")
        return self


class TrunkSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    host: Host | None = None
    port: Port | None = None  # Without it, a host name is looked up by DNS SRV.
    transport: Literal["udp", "tcp", "tls"] = "udp"
    domain: Host | None = None
    allow: Annotated[list[IPvAnyNetwork], OneOrMore] = []
    registers: bool = Field(
        default=False, alias="register"
    )  # Pydantic's models have a `register` of their own.
    register_s: int = Field(default=600, ge=1)
    username: UserPart | None = None
    auth_username: UserPart | None = None
    password: SecretStr | None = None
    password_env: str | None = None
    ca_file: File | None = None
    srtp: Literal["off", "optional", "required"] = "optional"
    latching: Latching = Latching.SIGNALLING
    dialog: str | None = None
    dial: Annotated[list[str], OneOrMore] = []
    dial_prefix: str = Field(default="", pattern=r"^\+?[0-9*#]*$")
    caller_id: UserPart | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.host and not self.allow:
            raise ValueError("give `host`, or the addresses that calls come from as `allow`")
        if not self.host and (self.registers or self.dial):
            raise ValueError("`register` and `dial` need a `host`")
        if self.password and self.password_env:
            raise ValueError("give `password` or `password_env`, not both")
        if self.password_env and not os.environ.get(self.password_env):
            raise ValueError(f"the environment variable {self.password_env} is not set")
        if (self.registers or self.secret) and not self.username:
            raise ValueError("`register` and a password need a `username`")
        return self

    @property
    def secret(self) -> str | None:
        if self.password_env:
            return os.environ[self.password_env]
        return self.password.get_secret_value() if self.password else None
