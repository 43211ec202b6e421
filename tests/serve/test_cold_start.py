"""A first start from a read-only install, by a user with no home folder."""

import os
import shutil
import subprocess
from pathlib import Path

from cordboard.dialogs.voice import DEFAULT_VOICE, find_model
from cordboard.engine.cache import cache_folder
from cordboard.server import scratch
from dialler import Dialler
from needs import program
from serving import serving

APP = Path(__file__).with_name("app.py")
ROOT = Path(__file__).parents[2]


def test_every_kernel_is_compiled_before_the_first_call(tmp_path):
    install, caches = tmp_path / "install", tmp_path / f"cordboard-cache-{os.getuid()}"
    for part in ("engine", "dialogs", "server"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / part / "cordboard", install / "cordboard", ignore=ignored, dirs_exist_ok=True)
    caches.mkdir(0o700)
    if cache_folder("prompts").exists():  # Only to save time.
        shutil.copytree(cache_folder("prompts"), caches / "prompts")
    env = {"PYTHONPATH": install, "HOME": install / "home", "TMPDIR": tmp_path}
    env |= dict.fromkeys(["CORDBOARD_CACHE", "XDG_CACHE_HOME"], "")
    prefix = ["env", "-u", "NUMBA_CACHE_DIR"]
    if os.geteuid() == 0:  # Make root heed permissions.
        prefix += [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    settings = f"voice = '{find_model(DEFAULT_VOICE)}'"
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    try:
        with (
            serving(tmp_path, APP, settings, env=env, prefix=prefix) as server,
            Dialler(server.sip_port) as dialler,
        ):
            kernels = set(caches.rglob("*.nbc"))
            call, echoed = dialler.answered("code"), 0
            while len(call.received) < 100:  # An echo of the prompt, and then the prompt itself as speech.
                dialler.tick()
                if len(call.received) > echoed:
                    call.say(call.audio[160 * echoed :] / 4)
                    echoed = len(call.received)
            call.say(call.audio)
            dialler.run_until(lambda: " -> " in server.log())
            dialler.finish(call)
    finally:
        subprocess.run(["chmod", "-R", "u+w", install], check=True)
    assert kernels
    assert set(caches.rglob("*.nbc")) == kernels
    assert "ERROR" not in server.log()


def test_a_cache_folder_that_others_could_write_to_is_not_used(tmp_path, monkeypatch):
    planted = tmp_path / f"cordboard-cache-{os.getuid()}"
    planted.mkdir()
    planted.chmod(0o777)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "environ", os.environ | {"CORDBOARD_CACHE": "/dev/null/cache"})
    scratch.provide_caches()
    chosen = cache_folder("")
    assert chosen.parent == tmp_path
    assert chosen != planted
