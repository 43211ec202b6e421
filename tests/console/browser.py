"""Debian's Chromium, kept on loopback, with a sound file for a microphone."""

import contextlib

import soundfile
import soxr
from playwright.sync_api import expect, sync_playwright

from needs import program

INSECURE_HOST = "console.test"  # It is 127.0.0.1, but the browser does not trust it as such.
FLAGS = [
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--allow-loopback-in-peer-connection",
    "--use-fake-device-for-media-stream",
]
PATIENCE_MS = 90_000


class Chromium:
    def __init__(self, browser, microphone):
        self._browser, self._microphone = browser, microphone

    def will_say(self, audio):
        """Set what the microphone gives, over and over, from when it is next opened."""
        soundfile.write(self._microphone, soxr.resample(audio, 8000, 48_000), 48_000, "PCM_16")

    @contextlib.contextmanager
    def page(self, url, permissions=("microphone",), **options):
        """A script's error, or a request to another site, fails the test."""
        with self._browser.new_context(permissions=list(permissions), **options) as context:
            context.set_default_timeout(PATIENCE_MS)
            page, faults = context.new_page(), []
            site = url.partition("/#")[0]
            page.on("pageerror", faults.append)
            page.on("console", lambda entry: "Content Security" in entry.text and faults.append(entry.text))
            page.on("request", lambda request: site in request.url or faults.append(request.url))
            page.goto(url)
            yield page
            assert not faults


@contextlib.contextmanager
def running_chromium(folder):
    path, microphone = program("chromium"), folder / "microphone.wav"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
        with playwright.chromium.launch(executable_path=path, args=flags) as browser:
            yield Chromium(browser, microphone)
