"""The secrets that a call has been told, so that they stay hidden wherever its dialog repeats them."""

HIDDEN = "[secret]"


def _squash(text: object) -> str:
    return "".join(filter(str.isalnum, str(text).casefold()))


class Secrets:
    def __init__(self) -> None:
        self._known: set[str] = set()

    def add(self, *forms: object) -> None:
        self._known.update(filter(None, map(_squash, forms)))

    def appear_in(self, text: object) -> bool:
        """Spaces and punctuation do not count: `1234` appears in `1, 2, 3, 4`."""
        if not self._known:
            return False
        squashed = _squash(text)
        return any(secret in squashed for secret in self._known)

    def hide(self, text: str) -> str:
        """Replace whole lines, since the words around a gap can give it away."""
        return "\n".join(HIDDEN if self.appear_in(line) else line for line in text.split("\n"))
