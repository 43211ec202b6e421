"""Which addresses a browser call uses. Left alone, aioice takes every interface but loopback."""

import contextvars
import ipaddress

import aioice.ice

from cordboard.server.web.settings import is_loopback

_interfaces = aioice.ice.get_host_addresses
_chosen: contextvars.ContextVar[list[str]] = contextvars.ContextVar("addresses")


def take_over_gathering() -> None:
    """aioice has no setting for this. Nothing else in the gateway process uses it."""
    aioice.ice.get_host_addresses = lambda use_ipv4, use_ipv6: _chosen.get()


def choose_addresses(offer: str, host: str) -> str:
    """Settle the addresses for this task's call, given HTTP's `host`; return the offer to match."""
    lines = offer.splitlines()
    theirs = {_address(line) for line in lines}
    own = _interfaces(use_ipv4=True, use_ipv6=True)
    if is_loopback(host):
        # Firefox, and any browser on Windows, will only use this machine's outer addresses.
        ours = ["127.0.0.1", *([] if "127.0.0.1" in theirs else [a for a in own if a in theirs])]
        usable = theirs.intersection(ours)
    else:
        ours = [host] if host in own else ["127.0.0.1", *own]
        usable = {address for address in theirs if _is_numeric(address)}
    _chosen.set(ours)
    # A browser left with no candidate, as when it hides behind mDNS names, is found by its own checks.
    kept = [line for line in lines if _address(line) in {"", *usable} and line != "a=end-of-candidates"]
    return "\r\n".join([*kept, ""])


def _address(line: str) -> str:
    """Return the address of a candidate (RFC 8839 §5.1), or nothing for any other line."""
    fields = line.split()
    return fields[4] if line.startswith("a=candidate:") and len(fields) > 4 else ""


def _is_numeric(address: str) -> bool:
    try:
        ipaddress.ip_address(address)
    except ValueError:
        return False
    return True
