"""Prompts as audio: rendered ahead where they are known, and otherwise once."""

import asyncio
import contextlib
import hashlib
import logging
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from cordboard.dialogs import script
from cordboard.dialogs.app import Dialog
from cordboard.dialogs.compiler import Compiler
from cordboard.dialogs.process import Process
from cordboard.engine.audio import Samples, from_pcm16, read_audio, silence, to_pcm16
from cordboard.engine.cache import cache_folder
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.builtin import YesNo
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.network import Network

Part = str | Path | Samples
Prompt = Part | Sequence["Prompt"]  # Text, a sound file, a recording, or several of them in a row.

DEFAULT_VOICE = "en_US-ljspeech-medium"
MAX_PROMPT_CHARACTERS = 5000
_HUB_REPOSITORY = "rhasspy/piper-voices"
_RENDERING = 4  # Raise this when the synthesizer's output changes, to leave stored pieces behind.
_RECENT_BYTES = 64 << 20
_KIT = [Path(__file__).with_name(f"{name}.py") for name in ("asking", "call", "demonstration", "runner")]

log = logging.getLogger("cordboard.dialogs")


def parts_of(prompt: Prompt) -> list[Part]:
    if isinstance(prompt, str | Path | np.ndarray):
        return [prompt] if isinstance(prompt, Path) or len(prompt) else []
    if not isinstance(prompt, list | tuple):
        raise TypeError(
            f"a prompt is text, a Path, a recording or a list of them, not {type(prompt).__name__}"
        )
    return [part for inner in prompt for part in parts_of(inner)]


def text_of(prompt: Prompt) -> str:
    return " ".join(
        part if isinstance(part, str) else f"[{part.name if isinstance(part, Path) else 'recording'}]"
        for part in parts_of(prompt)
    )


def find_model(voice: str) -> Path:
    """Return the model of a Piper voice that is named by its folder, its file or its name on the hub."""
    path = Path(voice).expanduser().absolute()
    name = re.fullmatch(r"([a-z]+)(_[A-Z]+)-(\w+)-(\w+)", voice)
    if name and not path.exists():
        language, region, speaker, quality = name.groups()
        file = f"{language}/{language}{region}/{speaker}/{quality}/{voice}.onnx"
        _fetch(voice, f"{file}.json")
        return _fetch(voice, file)
    models = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    if len(models) != 1 or not (models[0].is_file() and Path(f"{models[0]}.json").is_file()):
        raise CordboardError(
            f"cannot load the voice {voice}: give a name such as {DEFAULT_VOICE}, "
            "or a folder with one NAME.onnx and its NAME.onnx.json"
        )
    return models[0]


def _fetch(voice: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # Slow to import.

    if isinstance(cached := try_to_load_from_cache(_HUB_REPOSITORY, file), str):
        return Path(cached)
    log.info("Fetching %s from %s", Path(file).name, _HUB_REPOSITORY)
    try:
        return Path(hf_hub_download(_HUB_REPOSITORY, file))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        cause = str(error).strip().partition("\n")[0]
        raise CordboardError(f"cannot load the voice {voice} from {_HUB_REPOSITORY}: {cause}") from error


class Voice:
    """Only text that is written in a dialog's source is stored on disk. What calls add stays in memory."""

    def __init__(self, name: str | None = None) -> None:
        self._compiler = Compiler()
        self._model = find_model(name or DEFAULT_VOICE)
        facts = f"{_RENDERING} {self._model.stat().st_size} {Path(f'{self._model}.json').read_bytes()!r}"
        self._folder = cache_folder("prompts") / f"{self._model.stem}-{_digest(facts)[:8]}"
        self._process = Process("cordboard.dialogs.synthesizer:speak")
        self._known = set(script.WORD_PIECES)
        self._fixed: dict[str, Samples] = {}
        self._recent: LRUCache[object, Samples] = LRUCache(_RECENT_BYTES, lambda audio: audio.nbytes)
        self._rendering: dict[str, asyncio.Task[Samples]] = {}
        self._warming: asyncio.Task[None] | None = None

    def expect(self, dialog: Dialog) -> None:
        """Learn a dialog's fixed prompts, without rendering them yet."""
        files = filter(Path.is_file, [*_KIT, dialog.source])
        templates = [text for file in files for text in script.templates_in(file)]
        for template in [*templates, *dialog.prompts]:
            self._known.update(script.fixed_pieces(template))

    async def prepare(self, dialogs: Iterable[Dialog]) -> None:
        """Do all that would otherwise delay the first calls."""
        for dialog in dialogs:
            self.expect(dialog)
            await asyncio.to_thread(dialog.begin)
            for grammar in (YesNo(), *dialog.grammars):
                await self.compile(grammar)
                await asyncio.to_thread(grammar.interpret, ())  # A long list builds its index at first use.
        missing = await asyncio.to_thread(lambda: [text for text in self._known if not self._load(text)])
        if len(missing) > 20:
            log.info("Rendering %d prompts; later starts will find them stored", len(missing))
        for text in missing:
            await self._piece(text)
        self._warming = asyncio.create_task(self._warm_up())

    async def render(self, prompt: Prompt, secret: bool = False) -> Samples:
        """Return a prompt's audio. Nothing new is kept of a `secret` one."""
        row: list[Samples] = []
        for part in parts_of(prompt):
            if not isinstance(part, str):
                audio = await self._file(part) if isinstance(part, Path) else part
                row += audio.astype(np.float32, copy=False), silence(script.COMMA_PAUSE_MS)
                continue
            if len(part) > MAX_PROMPT_CHARACTERS:
                raise CordboardError(f"a prompt may have at most {MAX_PROMPT_CHARACTERS} characters")
            for text, pause_ms in script.cut(part, self._known):
                row += await self._piece(text, secret), silence(pause_ms)
        return np.concatenate(row[:-1]) if row else silence(0)

    async def speak(self, text: str) -> Samples:
        """Render `text` in one breath, past every cache."""
        audio: Samples = await self._process.call(self._model, script.wording(text))
        return audio

    async def compile(self, grammar: Grammar[object]) -> tuple[Network | None, WordGraph]:
        """Return a grammar's spoken and keyed forms."""
        return await self._compiler.network(grammar), grammar.key_graph()

    def close(self) -> None:
        for task in filter(None, [self._warming, *self._rendering.values()]):
            task.cancel()
        self._process.close()
        self._compiler.close()

    async def _warm_up(self) -> None:
        try:
            await self.speak("Ready.")
        except CordboardError as error:
            log.error("%s", error)

    async def _piece(self, text: str, secret: bool = False) -> Samples:
        if text in self._known:
            if text in self._fixed or self._load(text):
                return self._fixed[text]
        elif secret:
            return await self.speak(text)
        elif text in self._recent:
            return self._recent[text]
        if text not in self._rendering:  # Calls that want it at once share one rendering.
            self._rendering[text] = asyncio.create_task(self._make(text))
            self._rendering[text].add_done_callback(lambda _: self._rendering.pop(text))
        return await asyncio.shield(self._rendering[text])

    async def _make(self, text: str) -> Samples:
        audio = await self.speak(text)
        if text in self._known:
            self._fixed[text] = audio
            await asyncio.to_thread(self._store, text, audio)
        else:
            self._recent[text] = audio
        return audio

    async def _file(self, path: Path) -> Samples:
        key = path, path.stat().st_mtime_ns if path.exists() else None
        if (audio := self._recent.get(key)) is None:
            audio = await asyncio.to_thread(read_audio, path)
            if audio.nbytes <= _RECENT_BYTES:
                self._recent[key] = audio
        return audio

    def _load(self, text: str) -> bool:
        with contextlib.suppress(OSError, ValueError, EOFError):
            self._fixed[text] = from_pcm16(np.load(self._folder / _digest(text)))
        return text in self._fixed

    def _store(self, text: str, audio: Samples) -> None:
        with contextlib.suppress(OSError):  # With a read-only cache, each start renders again.
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                np.save(file, to_pcm16(audio))
            Path(file.name).chmod(0o644)
            Path(file.name).replace(self._folder / _digest(text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
