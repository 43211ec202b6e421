"""Reads the pronunciation lexicons (PLS 1.0) that SRGS grammars name."""
# ruff: noqa: RUF001

import re
from pathlib import Path

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.files import FileError, read_bytes
from cordboard.engine.grammar.pronounced import checked_word
from cordboard.engine.grammar.rules.library import MAX_MEGABYTES
from cordboard.engine.grammar.rules.srgs_xml import parse_xml

_IPA = dict(  # Longer symbols come first.
    pair.split(":")
    for pair in (  # noqa: SIM905
        "aɪ:AY aʊ:AW eɪ:EY oʊ:OW əʊ:OW ɔɪ:OY tʃ:CH dʒ:JH ɜr:ER ɜɹ:ER ər:ER əɹ:ER ʧ:CH ʤ:JH ɑ:AA ɒ:AA "
        "a:AA æ:AE ʌ:AH ə:AH ɐ:AH ɔ:AO ɛ:EH e:EY ɝ:ER ɚ:ER ɜ:ER ɪ:IH i:IY o:OW ʊ:UH u:UW ð:DH θ:TH ʃ:SH "
        "ʒ:ZH ŋ:NG ɹ:R ɾ:T ɡ:G j:Y h:HH b:B d:D f:F g:G k:K l:L m:M n:N p:P r:R s:S t:T v:V w:W z:Z"
    ).split()
)
_SYMBOL = re.compile("|".join([*_IPA, "."]))
_MARKS = re.compile(r"[\s.'ˈˌːˑ\u0361]")


def read_lexicon(path: Path) -> dict[str, list[str]]:
    """Return each word's ways, as `Pronounced` takes them."""
    root = parse_xml(path, read_bytes(path, MAX_MEGABYTES))
    if root.name != "lexicon":
        raise FileError(path, root.line, "the root element must be the <lexicon> of PLS 1.0")
    words: dict[str, list[str]] = {}
    for lexeme in root.children:
        try:
            ways = [
                part.text
                if part.name == "alias"
                else _arpabet(part.text, (root.attributes | part.attributes).get("alphabet", "ipa"))
                for part in lexeme.children
                if part.name in ("alias", "phoneme")
            ]
            for grapheme in (part for part in lexeme.children if part.name == "grapheme"):
                words.setdefault(checked_word(grapheme.text.strip(), ways), []).extend(ways)
        except CordboardError as error:
            raise FileError(path, lexeme.line, str(error)) from None
    return words


def _arpabet(text: str, alphabet: str) -> str:
    if "arpabet" in alphabet.lower() or "cmu" in alphabet.lower():
        return f"/{text}/"
    if alphabet != "ipa":
        raise CordboardError(f"the alphabet must be ipa or x-arpabet, not {alphabet!r}")
    try:
        return f"/{' '.join(_IPA[symbol] for symbol in _SYMBOL.findall(_MARKS.sub('', text)))}/"
    except KeyError as error:
        raise CordboardError(f"{error.args[0]!r} is not a sound of English") from None
