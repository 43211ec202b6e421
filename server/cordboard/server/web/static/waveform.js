// A call drawn against time: Cordboard above, the caller below, and each answer marked.

import { clock, fill, h, icon } from "./dom.js";
import { toneOf, verdict } from "./transcript.js";

const COLUMNS = 900;
const HEADER_BYTES = 44;
const SAMPLES_PER_MS = 8;

/** The outline of one channel of interleaved samples, from -1 to 1. The root lets quiet speech show. */
function outline(samples, channel) {
  const frames = samples.length / 2;
  const peaks = new Float32Array(COLUMNS);
  for (let frame = 0; frame < frames; frame++) {
    const column = Math.floor((frame * COLUMNS) / frames);
    peaks[column] = Math.max(peaks[column], Math.abs(samples[2 * frame + channel]));
  }
  const heights = Array.from(peaks, (peak) => Math.max(0.012, (peak / 32768) ** 0.7).toFixed(3));
  const top = heights.map((height, x) => `${x} -${height}`);
  const bottom = heights.map((height, x) => `${x} ${height}`).reverse();
  return `M${[...top, ...bottom].join("L")}Z`;
}

/** Without a recording, bars stand for the stretches in which a side spoke. */
function bars(spans, lengthMs) {
  const x = (ms) => (COLUMNS * ms) / lengthMs;
  return `M0 -.012H${COLUMNS}V.012H0Z` + spans.map(([from, to]) => `M${x(from)} -.3H${x(to)}V.3H${x(from)}Z`).join("");
}

const lane = (kind, title, d) =>
  h(`div.lane.${kind}`, h("span", title), h("svg", { viewBox: `0 -1 ${COLUMNS} 2`, preserveAspectRatio: "none", "aria-hidden": "true" }, h("path", { d })));

/** `wav` is the recording's bytes, or null. Returns the element and, if there is sound, `playFrom(ms)`. */
export function waveform(call, callMs, wav, signal) {
  const samples = wav && new Int16Array(wav, HEADER_BYTES);
  const lengthMs = wav ? samples.length / 2 / SAMPLES_PER_MS : Math.max(callMs, call.turns.at(-1)?.ended_ms ?? 1);
  const share = (ms) => `${Math.min(100, (100 * ms) / lengthMs)}%`;
  const spoken = call.turns.filter((turn) => turn.speech_start_ms != null);
  const prompts = call.turns.map((turn) => [turn.started_ms, turn.started_ms + turn.played_ms]);
  const speech = spoken.map((turn) => [turn.speech_start_ms, turn.speech_end_ms ?? turn.ended_ms]);
  const marks = call.turns.map((turn) => {
    const from = turn.speech_start_ms ?? turn.started_ms + turn.played_ms;
    const style = { left: share(from), width: share(turn.ended_ms - from) };
    return h(`div.mark.${toneOf(turn)}`, { style }, h("span", verdict(turn)));
  });
  const step = [1, 2, 5, 10, 30, 60, 300, 900, 3600].find((s) => lengthMs / s < 7000) ?? 7200;
  const ticks = Array.from({ length: Math.ceil((0.93 * lengthMs) / step / 1000) }, (_, n) =>
    h("span", { style: { left: share(1000 * n * step) } }, clock(1000 * n * step)),
  );
  const plot = h(
    "div.plot",
    lane("ours", wav ? "Cordboard" : "Questions", wav ? outline(samples, 1) : bars(prompts, lengthMs)),
    lane("theirs", "Caller", wav ? outline(samples, 0) : bars(speech, lengthMs)),
    marks,
  );
  const element = h("section.card.waveform", plot, h("div.ticks", ticks));
  if (!wav) return { element };

  const audio = new Audio(URL.createObjectURL(new Blob([wav], { type: "audio/wav" })));
  signal.addEventListener("abort", () => (audio.pause(), URL.revokeObjectURL(audio.src)));
  const head = h("div.playhead");
  const time = h("span.timer");
  const oninput = () => ((audio.currentTime = Number(seek.value)), follow());
  const seek = h("input", { type: "range", max: lengthMs / 1000, step: "any", value: 0, "aria-label": "Position", oninput });
  const button = h("button.primary", { onclick: () => (audio.paused ? audio.play() : audio.pause()) });
  function follow() {
    seek.value = audio.currentTime;
    head.style.left = share(1000 * audio.currentTime);
    time.textContent = `${clock(1000 * audio.currentTime)} / ${clock(lengthMs)}`;
  }
  function animate() {
    follow();
    if (!audio.paused) requestAnimationFrame(animate);
  }
  audio.onplay = audio.onpause = () => {
    fill(button, audio.paused ? [icon("play"), "Play"] : [icon("pause"), "Pause"]);
    animate();
  };
  audio.onpause();
  plot.append(head, seek);
  element.prepend(h("header", button, time));
  return { element, playFrom: (ms) => ((audio.currentTime = ms / 1000), audio.play()) };
}
