"""The two delays of a turn over real SIP on loopback, by the wall clock, so the machine must be quiet.

    python tests/bench/turns_over_sip.py [--calls N] [--at-once N]

Each caller's line echoes, and a real voice says yes or no over the prompt. Speech starts when a telephone
would begin to fill its first packet, and the prompt is silent when its last packet has been played out.
"""

import argparse
import collections
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from cordboard.engine.audio import FRAME_MS, frames, write_audio
from cordboard.engine.g711 import PCMU
from cordboard.engine.line import Line
from dialler import SILENCE, Dialler
from serving import serving
from talking import after
from turns import draw_call, draw_line, prompts, spread

APP = """
import time
from pathlib import Path

from cordboard.dialogs import Call, YesNo, dialog


@dialog("turn")
async def turn(call: Call) -> None:
    result = await call.listen(Path("prompt.wav"), YesNo())
    if result.value is not None:
        Path(f"{call.caller}.result").write_text(str(time.time()))
"""


class Talker:
    def __init__(self, dialler, number, rng):
        self.call = dialler.dial("turn", str(number))
        self._line = Line(draw_line(rng), rng.integers(1 << 32))
        said = draw_call(rng, ["yes-no"])[2]
        self._start_ms = FRAME_MS * int(rng.integers(25, 100))
        self._end_ms = self._start_ms + said.end_ms - said.start_ms
        self._to_say = iter(frames(after(self._start_ms - said.start_ms, said.audio)))
        self._ear, self._taken = collections.deque([None]), 0  # One frame of reserve.
        self._sent_s = []  # For each frame since the prompt began.

    def prepare(self):
        """Queue the frame for the next tick."""
        for _, packet in self.call.received[self._taken :]:
            if packet.payload != SILENCE:
                self._ear.append(PCMU.decode(packet.payload))
        self._taken = len(self.call.received)
        if self._sent_s or len(self._ear) > 1:
            played = self._ear.popleft() if self._ear else None
            self.call.say(self._line.carry(next(self._to_say, None), played).frame)
            self._sent_s.append(None)

    def sent(self):
        if self._sent_s:
            self._sent_s[-1] = time.time()

    def stop_delay_ms(self):
        last_s = max(arrived_s for arrived_s, packet in self.call.received if packet.payload != SILENCE)
        return 1000 * (last_s - self._sent_s[self._start_ms // FRAME_MS]) + 2 * FRAME_MS

    def result_delay_ms(self, result_s):
        return 1000 * (result_s - self._sent_s[min(self._end_ms // FRAME_MS, len(self._sent_s)) - 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=10)
    arguments = parser.parse_args()
    rng, stops_ms, results_ms = np.random.default_rng(1), [], []
    with tempfile.TemporaryDirectory() as name:
        folder, prompt = Path(name), prompts("yes-no")[0]
        # A faint hum tells the prompt's own pauses from the silence after it.
        write_audio(folder / "prompt.wav", prompt + 0.001 * np.sin(np.arange(prompt.size) / 8))
        draw_call(rng, ["yes-no"])
        with serving(folder, APP) as server, Dialler(server.sip_port) as dialler:
            numbers, live = list(range(1000, 1000 + arguments.calls)), []
            deadline_s = time.monotonic() + 30 + 15 * arguments.calls / arguments.at_once
            while numbers or live:
                assert time.monotonic() < deadline_s, "the calls did not end"
                if numbers and len(live) < arguments.at_once and rng.random() < 0.2:
                    live.append(Talker(dialler, numbers.pop(), rng))
                for talker in live:
                    talker.prepare()
                dialler.tick()
                for talker in live:
                    talker.sent()
                for talker in [talker for talker in live if talker.call.ended]:
                    live.remove(talker)
                    stops_ms.append(talker.stop_delay_ms())
                    if (file := folder / f"{talker.call.caller}.result").exists():
                        results_ms.append(talker.result_delay_ms(float(file.read_text())))
    print(f"Start of speech to prompt silent, {len(stops_ms)} calls: {spread(stops_ms, 'ms')}")
    print(f"End of the answer to the result, {len(results_ms)} matches: {spread(results_ms, 'ms')}")


if __name__ == "__main__":
    main()
