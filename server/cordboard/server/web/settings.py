"""The `[http]` table of the settings."""

import ipaddress
import os
import re
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, field_validator, model_validator


class IceServer(BaseModel):
    """A STUN or TURN server, for browser calls that cross a NAT."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = Field(pattern=r"^(stun|turns?):\S+$")
    username: str | None = None
    password: SecretStr | None = None


class HttpSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65535)  # 0 takes a free one.
    token: SecretStr | None = Field(
        default_factory=lambda: (
            SecretStr(token) if (token := os.environ.get("CORDBOARD_HTTP_TOKEN")) else None
        ),
        validate_default=True,
    )
    certificate: FilePath | None = None  # PEM. With it, we serve HTTPS.
    key: FilePath | None = None  # Unless it is in the certificate's file.
    ice_servers: tuple[IceServer, ...] = ()

    @field_validator("token")
    @classmethod
    def _hard_to_guess(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch("[!-~]{16,}", token.get_secret_value()):
            raise ValueError("it needs 16 or more ASCII characters, and no spaces")
        return token

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if not self.token and not is_loopback(self.host):
            raise ValueError(
                f"on {self.host} the console needs a token: set CORDBOARD_HTTP_TOKEN or http.token"
            )
        if self.key and not self.certificate:
            raise ValueError("a key needs a certificate")
        return self

    def ice_configuration(self) -> list[dict[str, str]]:
        """Return the servers in the form that browsers and aiortc both take."""
        return [
            {"urls": server.url}
            | ({"username": server.username} if server.username else {})
            | ({"credential": server.password.get_secret_value()} if server.password else {})
            for server in self.ice_servers
        ]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
