"""Answers to digest challenges (RFC 3261 §22, RFC 7616, RFC 8760)."""

import hashlib

from cordboard.server.sip.fields import parameters, quoted
from cordboard.server.sip.message import Request, Response, random_token

CREDENTIAL_HEADERS = {"www-authenticate": "authorization", "proxy-authenticate": "proxy-authorization"}
_HASHES = {"SHA-512-256": "sha512_256", "SHA-256": "sha256", "MD5": "md5"}  # Strongest first.


def credentials(request: Request, refusal: Response, username: str, password: str) -> dict[str, str]:
    """Return the headers that answer the strongest challenge of each kind, if there is one that we can."""
    headers = {}
    for asking, answering in CREDENTIAL_HEADERS.items():
        lines = refusal.headers.get(asking, [])
        challenges = [parameters(line[6:], ",") for line in lines if line.lower().startswith("digest")]
        usable = (c for name in _HASHES for c in challenges if _hash_name(c) == name)
        if challenge := next(usable, None):
            headers[answering] = answer(challenge, request, username, password, random_token())
    return headers


def answer(challenge: dict[str, str], request: Request, username: str, password: str, cnonce: str) -> str:
    def digest(*parts: str | bytes) -> str:
        joined = b":".join(part.encode() if isinstance(part, str) else part for part in parts)
        return hashlib.new(_HASHES[_hash_name(challenge)], joined).hexdigest()

    realm, nonce, uri = challenge.get("realm", ""), challenge.get("nonce", ""), request.uri.text
    algorithm = challenge.get("algorithm", "MD5")
    offered = challenge.get("qop", "").replace(",", " ").split()
    qop = next((kind for kind in ("auth", "auth-int") if kind in offered), None)
    secret = digest(username, realm, password)
    if algorithm.lower().endswith("-sess"):
        secret = digest(secret, nonce, cnonce)
    subject = digest(request.method, uri, *([digest(request.body)] if qop == "auth-int" else []))
    count = "00000001"  # Each nonce is used once.
    proof = digest(secret, nonce, *([count, cnonce, qop] if qop else []), subject)
    texts = {"username": username, "realm": realm, "nonce": nonce, "uri": uri, "response": proof}
    if "opaque" in challenge:
        texts["opaque"] = challenge["opaque"]
    fields = [f"{name}={quoted(text)}" for name, text in texts.items()] + [f"algorithm={algorithm}"]
    if qop:
        fields += [f"qop={qop}", f"nc={count}", f"cnonce={quoted(cnonce)}"]
    return "Digest " + ", ".join(fields)


def _hash_name(challenge: dict[str, str]) -> str:
    return challenge.get("algorithm", "MD5").upper().removesuffix("-SESS")
