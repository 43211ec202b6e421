"""Listening turns made up from held-out speakers: the material for the verifier and for every threshold."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cordboard.engine import lexicon, line
from cordboard.engine.audio import Samples, silence, to_samples
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.builtin import Digits, YesNo
from cordboard.engine.grammar.graph import END, START, WordGraph
from cordboard.engine.grammar.typed import understand
from cordboard.engine.phones import PHONES
from training.augment import Augmenter, trim
from training.corpus import Clip, kind_of, labels

# Each kind's share of the trials, and the weight of those among them that hold no answer. Trials are drawn to
# be hard; the weight restores what is likely in a call, where a stray short word is and a look-alike is not.
KINDS = {
    "list": (22, 2.0),
    "phrase": (12, 1.0),
    "yes-no": (6, 3.0),
    "long list": (10, 0.3),
    "spotting": (26, 0.3),
    "string": (24, 1.0),
    "sentence": (9, 1.0),
    "digits": (10, 2.0),
    "noise": (4, 1.0),
}


def sound(text: str) -> tuple[int, ...]:
    """Words that sound the same count as the same."""
    return tuple(labels(text))


def _untagged(units: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(unit % len(PHONES) for unit in units)


class _Sounds(Grammar[tuple[int, ...]]):
    """A phrase of each slot in turn, and with `endless` more of the last. An empty phrase skips its slot."""

    def __init__(self, *slots: Iterable[str], endless: bool = False) -> None:
        self._slots, self._endless = tuple(map(frozenset, slots)), endless
        self.phrases = self._slots[-1]

    @property
    def identity(self) -> object:
        return hash(self._slots), self._endless

    def voice_graph(self) -> WordGraph:
        graph = WordGraph()
        states = [START, *(graph.add_state() for _ in self._slots[1:]), END] + [END] * self._endless
        for (source, target), slot in zip(
            itertools.pairwise(states), [*self._slots, self.phrases], strict=False
        ):
            for phrase in sorted(slot):
                graph.add_path(source, target, phrase.split())
        return graph

    def key_graph(self) -> WordGraph:
        return WordGraph()

    def interpret(self, words: Sequence[str]) -> tuple[int, ...]:
        return sound(" ".join(words))

    def interpret_keys(self, keys: str) -> None:
        return None


@dataclass(frozen=True)
class Trial:
    kind: str
    audio: Samples
    grammar: Grammar[object]
    said: str
    right: tuple[object, ...]  # Empty when the right result is no match.

    @property
    def weight(self) -> float:
        return 1.0 if self.right or self.kind not in KINDS else KINDS[self.kind][1]


class Trials:
    def __init__(self, clips: list[Clip], rng: Generator) -> None:
        self._rng = rng
        kinds, self._by_speaker = collections.defaultdict(list), collections.defaultdict(list)
        for clip in clips:
            if clip.held_out or clip.text == "":
                kinds[kind_of(clip)].append(clip)
        self._words, self._sentences = kinds["word"], kinds["sentence"]
        self._cuts = [clip for clip in kinds["cut"] if clip.seconds > 0.4]
        self._phrases = [clip for clip in self._cuts if " " in clip.text]
        self._brief = [clip for clip in self._sentences if len(clip.text.split()) <= 7]
        self._orders = [clip for clip in self._sentences if 4 <= len(clip.text.split()) <= 18]
        self._augmenter = Augmenter(self._sentences, kinds["noise"], rng)
        for clip in self._cuts + self._words:
            if " " not in clip.text and len(sound(clip.text)) <= 5:
                self._by_speaker[clip.speaker].append(clip)
        self._vocabulary = sorted({clip.text for clip in clips if kind_of(clip) in ("word", "cut")})
        # Keywords are everyday words, and those resemble much else that is said.
        spoken = (word for clip in clips if kind_of(clip) == "sentence" for word in clip.text.split())
        self._keywords = [word for word in spoken if 4 <= len(sound(word)) <= 10]
        self._short = [text for text in self._vocabulary if " " not in text and 2 <= len(sound(text)) <= 4]
        self._by_phones = {_untagged(sound(text)): text for text in self._short if len(sound(text)) > 2}
        self._near = collections.defaultdict(list)
        for text in self._short:
            for key in self._blurred(text):
                self._near[key].append(text)
        names = [word for word in lexicon.dictionary() if re.fullmatch("[a-z]{5,}", word)]
        self._names = [clip for clip in self._cuts if len(sound(clip.text)) >= 5]
        listed = [clip.text for clip in self._names if rng.random() < 0.85]
        self._long_lists = [_Sounds(listed + self._some(names, size)) for size in (1000, 6000, 23_000)]
        digit = "(zero|one|two|three|four|five|six|seven|eight|nine)"
        self._digits = [
            c for c in self._sentences + self._words if re.fullmatch(f"{digit}( {digit})*", c.text)
        ]

    @staticmethod
    def _blurred(text: str) -> list[tuple[int, ...]]:
        phones = sound(text)
        return [(*phones[:i], 0, *phones[i + 1 :]) for i in range(len(phones))]

    def _some(self, items: Sequence, count: int) -> list:
        return [items[i] for i in self._rng.integers(len(items), size=count)]

    def _one(self, items: Sequence):
        return self._some(items, 1)[0]

    def _lone(self) -> Clip:
        return self._one(self._words if self._rng.random() < 0.35 else self._cuts)

    def _parts(self, clip: Clip) -> list[str]:
        """Now and then, return a word that only begins or ends one of the clip's: "yes" in "yesterday"."""
        ends = (
            end
            for word in clip.text.split()
            for n in range(2, 6)
            for end in (sound(word)[:n], sound(word)[-n:])
        )
        found = [self._by_phones[phones] for end in ends if (phones := _untagged(end)) in self._by_phones]
        found = [word for word in found if word not in clip.text.split()]
        return self._some(found, 1) if found and self._rng.random() < 0.25 else []

    def _spotted(self, clip: Clip, grammar: _Sounds) -> tuple[Samples, Grammar[object], str, tuple]:
        words = clip.text.split()
        spans = {" ".join(words[i : i + n]) for i in range(len(words)) for n in (1, 2, 3)}
        listed = grammar.phrases if len(grammar.phrases) > 100 else ()
        sounds = {sound(phrase) for phrase in (spans & listed if listed else grammar.phrases)}
        return clip.audio, grammar, clip.text, tuple(sounds & set(map(sound, spans)))

    def _draw(self, kind: str) -> tuple[Samples, Grammar[object], str, tuple]:
        rng = self._rng
        if kind == "list":
            clip = self._lone()
            phrases = self._some(
                self._short if rng.random() < 0.6 else self._vocabulary, rng.choice([2, 5, 10, 30])
            )
            near = [text for key in self._blurred(clip.text) for text in self._near[key] if text != clip.text]
            phrases += self._some(near, 1) if near and rng.random() < 0.25 else self._parts(clip)
            return self._spotted(clip, _Sounds(phrases + [clip.text] * (rng.random() < 0.65)))
        if kind == "phrase":  # A short answer among a few more words, as in "no, thank you".
            clip = self._one(self._phrases if rng.random() < 0.6 else self._brief)
            inside = [word for word in clip.text.split() if 2 <= len(sound(word)) <= 4]
            phrases = self._some(self._short, rng.choice([2, 5, 10]))
            phrases += self._some(inside, 1) if inside and rng.random() < 0.7 else self._parts(clip)
            return self._spotted(clip, _Sounds(phrases))
        if kind == "noise":
            noise = self._augmenter.noise()
            grammar = self._one([YesNo(), Digits(), _Sounds(self._some(self._short, 10))])
            return np.roll(noise, rng.integers(noise.size))[: to_samples(1000)], grammar, "", ()
        if kind == "long list":
            return self._spotted(self._one(self._names), self._one(self._long_lists))
        if kind == "spotting":
            clip = self._one([c for c in self._some(self._sentences, 20) if c.seconds < 7])
            inside = [word for word in clip.text.split() if len(sound(word)) >= 4]
            phrases = self._some(self._keywords, rng.choice([5, 15, 30]))
            phrases = [phrase for phrase in phrases if phrase not in inside]
            phrases += self._some(inside, 1) if inside and rng.random() < 0.45 else self._parts(clip)
            return self._spotted(clip, _Sounds([*phrases, self._one(self._names).text]))
        if kind == "string":
            return self._string()
        if kind == "sentence":
            return self._sentence()
        clip = self._one(self._digits) if kind == "digits" and rng.random() < 0.7 else self._lone()
        if rng.random() < 0.15:
            clip = self._one([c for c in self._some(self._sentences, 60) if c.seconds < 5])
        elif kind == "yes-no" and rng.random() < 0.15:
            clip = self._one(
                [c for c in self._sentences if c.seconds < 6 and {"yes", "no"} & {*c.text.split()}]
            )
        elif kind == "yes-no" and rng.random() < 0.6:
            clip = self._one([word for word in self._words if word.text in ("yes", "no")])
        length = min(len(clip.text.split()), 10) if rng.random() < 0.5 else None
        grammar = YesNo() if kind == "yes-no" else Digits(length)
        meant = understand(grammar, clip.text)
        return clip.audio, grammar, clip.text, (meant[0],) if meant else ()

    def _sentence(self) -> tuple[Samples, Grammar[object], str, tuple]:
        """A sentence as a grammar, with choices for its longer words. At times another one is said."""
        rng, (clip, other) = self._rng, self._some(self._orders, 2)
        slots = [{word} for word in clip.text.split()]
        for place, (word,) in enumerate(list(slots)):
            if len(sound(word)) >= 4 and rng.random() < 0.7:
                slots[place] = {
                    word,
                    *self._some(self._keywords, 8),
                    *[""] * (place > 1 and rng.random() < 0.5),
                }
        if rng.random() < 0.25:
            slots.append({"", *self._some(self._keywords, 5)})
        if rng.random() < 0.2 and other.text != clip.text:
            return other.audio, _Sounds(*slots), other.text, ()
        return clip.audio, _Sounds(*slots), clip.text, (sound(clip.text),)

    def _string(self) -> tuple[Samples, Grammar[object], str, tuple]:
        """Short words in a row under a loop grammar stand in for digits and letters, which are scarce."""
        rng = self._rng
        most_phones, same = rng.choice([2, 5]), []  # Nearly all letters have one or two.
        while len(same) < 4:
            same = [c for c in self._by_speaker[self._lone().speaker] if len(sound(c.text)) <= most_phones]
        rivals = [text for text in self._short if len(sound(text)) <= most_phones]
        clips = self._some(same, rng.integers(2, 13))
        said = " ".join(clip.text for clip in clips)
        parts = [(trim(line.at_level(clip.audio, -26), 35), silence(rng.exponential(60))) for clip in clips]
        audio = np.concatenate([part for pair in parts for part in pair])
        phrases = [clip.text for clip in clips] + self._some(rivals, rng.choice([6, 20]))
        length = rng.choice([None, len(clips), len(clips) + rng.integers(1, 4)], p=[0.55, 0.3, 0.15])
        grammar = _Sounds(*[phrases] * (length or 1), endless=not length)
        return audio, grammar, said, (sound(said),) if length in (None, len(clips)) else ()

    def __iter__(self) -> Iterator[Trial]:
        rng, shares = self._rng, np.array([share for share, _ in KINDS.values()])
        while True:
            kind = str(rng.choice(list(KINDS), p=shares / shares.sum()))
            audio, grammar, said, right = self._draw(kind)
            if rng.random() < 0.55:
                audio = self._augmenter.call_audio(audio, 0)
            else:
                audio = line.add_noise(audio, self._augmenter.noise(), rng.uniform(30, 45), rng)
                audio = line.through_codec(
                    line.at_level(line.band_pass(audio), rng.uniform(-35, -15)), "pcmu"
                )
            if kind in ("string", "digits") and audio.size > to_samples(1500) and rng.random() < 0.15:
                start = rng.integers(to_samples(300), audio.size - to_samples(700))
                audio[start : start + to_samples(rng.uniform(120, 450))] = 0
                kind = "drop-out"
            yield Trial(kind, audio, grammar, said, right)
