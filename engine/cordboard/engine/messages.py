"""What a call's channel is told and what it reports. All of it pickles, to cross between processes."""

import enum
from dataclasses import dataclass, field

from cordboard.engine.audio import Samples
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.hypothesis import Hypothesis
from cordboard.engine.network import Network


class BargeIn(enum.StrEnum):
    OFF = "off"  # The prompt plays in full, and listening starts as it ends.
    SPEECH = "speech"  # Speech or a key stops it. After a false start, such as a cough, it resumes.
    ANSWER = "answer"  # Only a verified answer or a key stops it.


@dataclass(frozen=True)
class Timers:
    no_input_ms: int = 5000  # From the prompt's end to the first speech or key.
    complete_ms: int = 200  # Silence after an answer that cannot go on.
    open_ended_ms: int = 1500  # Silence after an answer that could go on.
    incomplete_ms: int = 2000  # Silence after the beginning of an answer.
    no_match_ms: int = 1000  # Silence after speech that holds no answer.
    max_speech_ms: int = 30_000
    inter_key_ms: int = 3000


@dataclass(frozen=True)
class Play:
    """Play a prompt; answered by `Played`. Keys pressed meanwhile are kept for the next `Listen`."""

    audio: Samples
    interruptible: bool = False  # A key stops it.
    secret: bool = False  # Recordings are blanked.


@dataclass(frozen=True)
class Listen:
    """Play a prompt, which may be empty, and take one answer; answered by `Heard`."""

    prompt: Samples
    network: Network | None  # None listens to the keypad alone.
    keys: WordGraph = field(default_factory=WordGraph)
    barge_in: BargeIn = BargeIn.SPEECH
    timers: Timers = Timers()
    finish_key: str | None = "#"  # Neither has its special meaning where `keys` takes it next.
    delete_key: str | None = "*"
    type_ahead: bool = True  # Keys pressed before this turn count.
    secret: bool = False  # Recordings are blanked and keys are not reported.


@dataclass(frozen=True)
class Record:
    """Play a prompt and record until a pause, a key or the limit; answered by `Recorded`."""

    prompt: Samples
    max_ms: int = 30_000
    pause_ms: int = 1500
    no_input_ms: int = 5000


Command = Play | Listen | Record


@dataclass(frozen=True)
class Played:
    played_ms: int


@dataclass(frozen=True)
class Heard:
    """A turn's outcome before the grammar gives it meaning. Times count from the start of the call."""

    hypotheses: tuple[Hypothesis, ...] = ()
    keys: str | None = None  # Set when the answer came by keypad.
    spoke: bool = False  # There was speech, whether or not it fits the grammar.
    may_be_echo: bool = False  # It was no louder than the prompt's echo might be.
    barged_in: bool = False
    played_ms: int = 0  # How much of the prompt the caller heard.
    started_ms: int = 0
    speech_start_ms: int | None = None
    speech_end_ms: int | None = None
    ended_ms: int = 0
    fault: str | None = None  # The recognizer failed, and the turn went on by keypad alone.


@dataclass(frozen=True)
class Recorded:
    audio: Samples  # Without silence at its ends; empty when nothing was said.


Reply = Played | Heard | Recorded


@dataclass(frozen=True)
class PromptStopped:
    """The caller has just interrupted; for live displays. The command's reply comes later."""

    played_ms: int


Event = Reply | PromptStopped
