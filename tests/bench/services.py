"""How many simulated calls each service completes by voice alone, over noisy, echoing lines.

    python tests/bench/services.py [--calls 200] [--show] [SERVICE...]

Digits, yes, no and the directory's names are recordings of people. Other words are synthetic, in voices that
the recognizer was not trained on. A caller who is sent to the keypad or to a person has not completed.
"""

import argparse
import collections
import csv
import json
import os
import random
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from cordboard.dialogs import Phone
from cordboard.dialogs.services import load_services
from cordboard.dialogs.services.features import FEATURES, FORWARDING
from cordboard.dialogs.testing import Caller, Conditions, speech
from cordboard.engine.audio import RATE_HZ, read_audio, resample, silence
from cordboard.engine.grammar.digits import passes_luhn
from cordboard.engine.line import at_level
from needs import SHARED

SPEECH = SHARED / "speech"
CALLING_LINE = "2025550100"
VOICES = ["en_US-norman-medium", "en_GB-cori-high"]
MOST_TURNS = 40


def recordings(name):
    found = collections.defaultdict(list)
    for line in (SPEECH / name / "cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        found[case["expect"]].append(SPEECH / name / case["audio"])
    return found


def with_check_digit(digits):
    return next(digits + last for last in "0123456789" if passes_luhn(digits + last))


class World:
    """The recordings, and services whose accounts, cards and names are those that the recordings say."""

    def __init__(self, folder, voices):
        self.voices = voices
        self.verdicts, self.digits = recordings("yes-no"), recordings("digit")
        self.strings, self.names = recordings("digit-strings"), recordings("directory")
        self.greetings = [path for paths in recordings("spotting").values() for path in paths]
        self.noises = [read_audio(path) for path in sorted((SPEECH / "noise").glob("*.wav"))]
        strings, rng = sorted(filter(None, self.strings)), random.Random(0)
        self.phones = [it for it in strings if len(it) == 10 and Phone().interpret_keys(it)]
        zips = [it for it in strings if len(it) == 5]
        self.accounts = {with_check_digit(it): rng.choice(zips) for it in strings if len(it) == 7}
        self.cards = {number: f"{rng.randrange(10_000):04}" for number in self.accounts}
        listed = (SPEECH / "directory" / "directory.txt").read_text().splitlines()
        self.extensions = {name: str(10_000 + place) for place, name in enumerate(dict.fromkeys(listed))}
        tables = {
            "accounts": [("number", "zip", "balance"), *((*row, "12.34") for row in self.accounts.items())],
            "cards": [("number", "pin"), *self.cards.items()],
            "directory": [("name", "extension"), *self.extensions.items()],
        }
        for name, rows in tables.items():
            with (folder / name).open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        options = {name: name for name in tables} | {"database": f"sqlite:///{folder}/services.db"}
        self.services = load_services(options, folder)
        self._database, self._last_bill = sqlite3.connect(folder / "services.db"), 0

    def new_bills(self):
        """Read the records themselves: a call's notes mask any number that holds a likely PIN."""
        query = "SELECT id, kind, called, billed_to FROM service_billing WHERE id > ? ORDER BY id"
        rows = self._database.execute(query, [self._last_bill]).fetchall()
        self._last_bill = rows[-1][0] if rows else self._last_bill
        return [("billing", *row[1:]) for row in rows]


class Person:
    """Answers each question as someone with one errand would, and confirms only what is right."""

    def __init__(self, world, service, seed):
        self.world, self.rng = world, random.Random(f"{service} {seed}")
        rng = self.rng
        self.level_db, self.pace = rng.uniform(-32, -20), rng.uniform(0.92, 1.08)
        self.voice = rng.choice(world.voices)
        self.said = set()
        self.gave_up = False
        line = Conditions(
            echo_loss_db=rng.uniform(6, 25),
            echo_delay_ms=rng.uniform(20, 500),
            noise_db=self.level_db - rng.uniform(10, 25),
            codec=rng.choice(["pcmu", "pcma"]),
            loss=rng.uniform(0, 0.01),
        )
        noise = rng.choice(world.noises)
        self.caller = Caller(world.services[service], number=CALLING_LINE, line=line, noise=noise, seed=seed)

    def clip(self, paths):
        return at_level(read_audio(self.rng.choice(paths)), self.level_db)

    def words(self, text):
        pace = self.pace * self.rng.uniform(0.97, 1.03)  # Nobody says a thing the same way twice.
        return at_level(resample(speech(text, self.voice), RATE_HZ * pace), self.level_db)

    def number(self, digits):
        """As one recording says it; when asked again, or where none does, from recordings of lone digits."""
        whole = next((it for it in (digits, digits[:-1]) if it in self.world.strings), "")
        whole = "" if digits in self.said else whole
        self.said ^= {digits}
        clips = [self.clip(self.world.strings[whole])] if whole else []
        for digit in digits[len(whole) :]:
            clips += self.clip(self.world.digits[digit]), silence(self.rng.uniform(100, 300))
        return np.concatenate(clips)

    def verdict(self, yes):
        return self.clip(self.world.verdicts[yes])

    def answer(self, script, party=None, until=lambda: False):
        """`script` maps words of a question to what is said, and to the words that confirm it."""
        party, expected = party or self.caller, None
        for _ in range(MOST_TURNS):
            early = self.rng.random() < 0.25
            question = party.question(at_s=self.rng.uniform(1, 3) if early else None)
            if question is None or until():
                return
            if "keypad" in question:
                break
            cue = next((cue for cue in script if cue in question), None)
            if cue:
                say, expected = script[cue]
                audio = say()
            else:
                audio = self.verdict(f" {expected}." in question or f" {expected}?" in question)
            # Nobody answers a read-back before hearing it, or gives a name before being asked for it.
            if early and cue and cue != " name":
                party.interrupt(audio, at_s=0)
            else:
                party.say(audio, after_s=self.rng.uniform(0.2, 1))
        self.gave_up = True

    def phrasing(self, request, frames):
        return lambda: self.words(self.rng.choice(frames).format(request)), request

    def saying(self, digits):
        return lambda: self.number(digits), Phone().read_back(digits)


def account(person):
    number, zip_code = person.rng.choice(list(person.world.accounts.items()))
    person.answer({"account number": person.saying(number), "ZIP": person.saying(zip_code)})
    return [("account", number)]


def dial(person):
    number = person.rng.choice(person.world.phones)
    person.answer({"What number": person.saying(number)})
    return [("dial", number), ("bridge",)]


def menu(person):
    routes = {
        "sales": [("For sales", "sales", "1")],
        "billing": [("For sales", "billing", "2"), ("For your balance", "a question about a bill", "2")],
        "repairs": [("For sales", "support", "3"), ("For repairs", "repairs", "1")],
        "support": [("For sales", "support", "3"), ("For repairs", "anything else", "2")],
    }
    destination = person.rng.choice(list(routes))

    def choosing(name, digit):
        return lambda: person.number(digit) if person.rng.random() < 0.7 else person.words(name), name

    script = {cue: choosing(name, digit) for cue, name, digit in routes[destination]}
    astray = lambda: person.words("go back"), "go back"
    person.answer(dict.fromkeys(["For your balance", "For repairs", "account number"], astray) | script)
    return [("transfer", destination)]


def features(person):
    feature, active = person.rng.choice(FEATURES), person.rng.random() < 0.6
    request = f"turn {'on' if active else 'off'} {feature}"
    number = person.rng.choice(person.world.phones) if feature == FORWARDING and active else ""
    asking = person.phrasing(request, ["{}", "{}, please", "I'd like to {}"])
    script = {"You can name": asking, "another feature": asking, "Where should": person.saying(number)}
    person.answer(script, until=lambda: person.caller.notes("feature"))
    return [("feature", feature, active, number)]


def directory(person):
    name = person.rng.choice(sorted(filter(None, person.world.names)))
    asking = (lambda: person.clip(person.world.names[name])), name
    person.answer({"What name": asking, "just the name": asking})
    return [("transfer", person.world.extensions[name])]


def collect(person):
    rng, world, caller = person.rng, person.world, person.caller
    kind = rng.choices(["collect", "calling card", "third number", "person to person"], [2, 1, 1, 1])[0]
    (number, paying), (card, pin) = rng.sample(world.phones, 2), rng.choice(list(world.cards.items()))
    script = {
        "say collect": person.phrasing(kind, ["{}", "{}, please", "I'd like to make a {} call, please"]),
        "What number": person.saying(number),
        "bill it to": person.saying(paying),
        "card number?": person.saying(card),
        "PIN?": person.saying(pin),
        " name": (lambda: person.clip(world.names["alexa"]), None),
    }
    asked = paying if kind == "third number" else number
    payer = {"collect": number, "calling card": card, "third number": paying}.get(kind, CALLING_LINE)
    reply = "yes" if kind == "calling card" else rng.choices(["yes", "no", "voicemail"], [8, 1, 1])[0]
    person.answer(script)
    if caller.leg.second_legs and kind != "calling card":
        party = caller.called()
        if reply == "voicemail":
            party.talk(np.concatenate([person.clip(world.greetings) for _ in range(3)]))
        else:
            person.answer({"yes or no": (lambda: person.verdict(reply == "yes"), None)}, party)
    connected = [*[("dial", number)] * (asked != number), ("bridge",), ("billing", kind, number, payer)]
    return [("dial", asked), *connected * (reply == "yes")]


SERVICES = {play.__name__: play for play in (collect, menu, account, features, dial, directory)}
_ACTS = {
    "account": ["number"],
    "dial": ["destination"],
    "transfer": ["destination"],
    "bridge": [],
    "feature": ["feature", "active", "number"],
}


def place_call(world, service, seed):
    """Return "completed", "failed" or "wrong", the call's length in seconds, and its transcript."""
    person = Person(world, service, seed)
    with person.caller as caller:
        wanted = SERVICES[service](person)
        if person.gave_up or service == "features":
            caller.hang_up()
        caller.finish()
    acts = [(kind, *(note[name] for name in _ACTS[kind])) for kind in _ACTS for note in caller.notes(kind)]
    acts = [act for act in acts if act != ("transfer", "operator")]
    acts += world.new_bills() if service == "collect" else []
    verdict = "wrong" if set(acts) - set(wanted) else "failed" if set(wanted) - set(acts) else "completed"
    return verdict, caller.now_ms / 1000, [f"wanted {wanted}, got {acts}", *caller.transcript]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("services", nargs="*", metavar="SERVICE", default=list(SERVICES))
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--voices", nargs="+", default=VOICES, help="Piper voices")
    parser.add_argument("--show", action="store_true", help="print each call that does not complete")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), args.voices)
        for service in args.services:
            counts, call_s, began = collections.Counter(), 0, time.process_time()
            for seed in range(args.first_seed, args.first_seed + args.calls):
                verdict, seconds, transcript = place_call(world, service, seed)
                counts[verdict] += 1
                call_s += seconds
                if args.show and verdict != "completed":
                    print(f"--- {service} {seed}: {verdict}", *transcript, sep="\n")
            speed = call_s / (time.process_time() - began)
            print(
                f"{service}: {counts['completed']} of {args.calls} completed, {counts['wrong']} wrong; "
                f"{call_s / args.calls:.0f} s a call, {speed:.0f}x real time",
                flush=True,
            )


if __name__ == "__main__":
    main()
