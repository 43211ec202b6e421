"""How often whole answers come out with every slot right, clean and in noise at 10 dB.

    python tests/bench/sentences.py [--count N] [--noise FOLDER] [--errors] [KIND...]

The speech is synthetic, in five voices that the model was not trained on: flite's slt, rms and awb, and
Piper's norman and ljspeech. Real callers are harder. The noise is simulated, unless FOLDER has WAV files.
"""

import argparse
import collections
import datetime as dt
import functools
import random
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from cordboard.dialogs.synthesizer import speak
from cordboard.engine import line
from cordboard.engine.audio import RATE_HZ, read_audio, silence
from cordboard.engine.grammar.builtin import Currency, Date, Phone, Time
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.offline import recognize

VOICES = ("slt", "norman", "rms", "ljspeech", "awb")
SNR_DB = {"clean": 40, "noisy": 10}  # No real line is as silent as a synthesizer.
SLOTS = {
    "size": ["personal", "regular", "jumbo", "family size", "twelve inch", "sixteen inch"],
    "crust": ["thin crust", "thick crust", "deep dish", "gluten free", "sourdough"],
    "first": ["pepperoni", "anchovies", "mushrooms", "meatballs", "artichokes", "ham", "lamb", "prosciutto"],
    "second": ["olives", "onions", "pineapple", "spinach", "jalapenos", "ricotta", "feta", "basil", "bacon"],
    "origin": ["Austin", "Boston", "Newark", "New York", "Tucson", "Oakland", "Auckland", "Albuquerque"],
    "destination": ["Dallas", "Dulles", "Tampa", "Toledo", "Milwaukee", "Spokane", "Savannah", "Havana"],
    "cabin": ["economy", "premium economy", "business class", "first class"],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
}
OPENINGS = ["I'd like", "can I get", "give me", "I want", "may I have"]
SENTENCES = {  # A part in brackets may be left out, and no slot then tells of it.
    "order": "a [{size}] [{crust}] pizza [with {first}] [and {second}]",
    "booking": "a flight [from {origin}] to {destination} [on {day}] [in {cabin}]",
}


def sentence_grammar(kind, folder):
    rules = [f"${slot} = {' | '.join(values)};" for slot, values in SLOTS.items()]
    body = SENTENCES[kind].format_map({slot: f"${slot} {{out.{slot} = rules.{slot}}}" for slot in SLOTS})
    path = folder / f"{kind}.gram"
    head = "#ABNF 1.0;\nlanguage en-US; root $main; tag-format <semantics/1.0>;\n"
    path.write_text(
        f"{head}$main = {{out = new Object()}} [{' | '.join(OPENINGS)}] {body};\n" + "\n".join(rules)
    )
    return load_grammar(path)


def sentence(kind, chance):
    parts = SENTENCES[kind].replace("]", "[").split("[")
    kept = "".join(part for place, part in enumerate(parts) if place % 2 == 0 or chance.random() < 0.75)
    slots = {slot: chance.choice(values) for slot, values in SLOTS.items() if f"{{{slot}}}" in kept}
    return " ".join(f"{chance.choice(OPENINGS)} {kept.format_map(slots)}.".split()), slots


def built_in_answer(kind, chance):
    """Return a grammar, what the caller says, and its value."""
    if kind == "date":
        grammar, value = Date(), dt.date(1940, 1, 1) + dt.timedelta(chance.randrange(33_000))
    elif kind == "time":
        grammar, value = Time(), dt.time(chance.randrange(24), 5 * chance.randrange(12))
    elif kind == "currency":
        grammar, value = Currency(), Decimal(chance.randrange(10 ** chance.randint(3, 6))) / 100
    else:
        area, exchange = chance.choice([212, 305, 412, 617, 808]), chance.randrange(220, 1000, 10)
        grammar, value = Phone(), f"{area}{exchange}{chance.randrange(10_000):04}"
    return grammar, grammar.read_back(value).replace("AM", "A.M") + ".", value


@functools.cache
def piper_model(voice):
    model = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{model}.json")
    return Path(hf_hub_download("rhasspy/piper-voices", model))


def say(voice, text, folder):
    if voice in ("norman", "ljspeech"):
        return speak(piper_model(voice), text)
    subprocess.run(["flite", "-voice", voice, "-t", text, "-o", folder / "said.wav"], check=True)
    return read_audio(folder / "said.wav")


def measure(kind, args, noises, folder):
    chance, rng = random.Random(kind), np.random.default_rng(0)
    counts = {condition: collections.Counter() for condition in SNR_DB}
    rules = sentence_grammar(kind, folder) if kind in SENTENCES else None
    for index in range(args.count):
        grammar, text, value = (rules, *sentence(kind, chance)) if rules else built_in_answer(kind, chance)
        voice = VOICES[index % len(VOICES)]
        speech = line.at_level(line.band_pass(say(voice, text, folder)), -26)
        padded = np.concatenate([silence(400), speech, silence(400)])
        noise = line.band_pass(chance.choice(noises))
        for condition, snr_db in SNR_DB.items():
            result = recognize(
                line.through_codec(line.add_noise(padded, noise, snr_db, rng), "pcmu"), grammar
            )
            counts[condition].update(
                right=int(result.value == value),
                first=int(bool(result.nbest) and result.nbest[0].value == value),
                harmful=int(result.accepted and result.value != value),
            )
            if args.errors and result.value != value:
                heard = result.text or f"no match, best {result.nbest[0].text if result.nbest else None}"
                print(f"  {condition} {voice}: {text} -> {heard} ({result.confidence:.2f})")
    for condition, count in counts.items():
        print(
            f"{kind}, {condition}: {count['right']} of {args.count} right; {count['first']} first in the "
            f"N-best list; {count['harmful']} wrong and accepted",
            flush=True,
        )


def main():
    kinds = [*SENTENCES, "date", "time", "currency", "phone"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", default=kinds, help=", ".join(kinds))
    parser.add_argument("--count", type=int, default=100, help="answers of each kind")
    parser.add_argument("--noise", type=Path, metavar="FOLDER")
    parser.add_argument("--errors", action="store_true", help="print each miss")
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(kinds):
        parser.error(f"there is no kind {unknown.pop()}")
    if args.noise:
        noises = [read_audio(path) for path in sorted(args.noise.glob("*.wav"))]
    else:
        rng = np.random.default_rng(0)
        noises = [line.car_noise(20 * RATE_HZ, rng), line.coloured_noise(20 * RATE_HZ, -3, rng)]
    with tempfile.TemporaryDirectory() as folder:
        for kind in args.kinds:
            measure(kind, args, noises, Path(folder))


if __name__ == "__main__":
    main()
