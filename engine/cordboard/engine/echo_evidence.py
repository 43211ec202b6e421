"""Whether the caller is there, from the frames that neither echo nor noise explains."""

_WINDOW = (1 << 12) - 1  # 240 ms
_STIRRING, SPEAKING, _TALKING = 3, 4, 6  # Loud frames in the window. A lost packet leaks echo for one or two.
_PAUSE = (1 << 8) - 1
_HOLD_FRAMES = 20
_MEMORY_FRAMES = 60  # The recognizer has given its verdict on a sound within this time.


class Evidence:
    def __init__(self) -> None:
        self.prompted = False  # A prompt is playing, or its echo may still come.
        self._loud = 0  # A bit for each recent frame, the latest lowest.
        self._plain = 0  # The same for those that are too loud for what is left of an echo.
        self._since_stirring = self._since_speaking = self._since_plain = self._since_echo = _MEMORY_FRAMES

    @property
    def stirring(self) -> bool:
        """There is enough to be worth the recognizer's time."""
        return self._since_stirring < _HOLD_FRAMES

    @property
    def spoke(self) -> bool:
        """There has lately been enough for a short word."""
        return self._since_speaking < _MEMORY_FRAMES

    @property
    def talking(self) -> bool:
        """There is enough to stop a prompt for."""
        return self._loud.bit_count() >= _TALKING

    @property
    def faint(self) -> bool:
        """Whatever has been heard lately might be our own audio."""
        return self.prompted and self._since_plain >= _MEMORY_FRAMES

    @property
    def only_echo(self) -> bool:
        """Whatever has been heard lately was our own audio."""
        # An echo that is too faint to be found may still be recognized, but it is never loud.
        since_caller = self._since_speaking if self._since_echo < _MEMORY_FRAMES else self._since_stirring
        return self.prompted and since_caller >= _MEMORY_FRAMES and not self._loud & _PAUSE

    def add(self, loud: bool, echo: bool, plain: bool = False) -> None:
        self._loud = (self._loud << 1 | loud) & _WINDOW
        self._plain = (self._plain << 1 | (loud and plain)) & _WINDOW
        self._since_plain = 0 if self._plain.bit_count() >= _STIRRING else self._since_plain + 1
        self.prompted = True
        count = self._loud.bit_count()
        self._since_stirring = 0 if count >= _STIRRING else self._since_stirring + 1
        self._since_speaking = 0 if count >= SPEAKING else self._since_speaking + 1
        self._since_echo = 0 if echo else self._since_echo + 1
