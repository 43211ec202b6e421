// One call's record.

import { labelForm } from "./answers.js";
import { api, poll, request } from "./api.js";
import { hangUpButton, lengthMs, party, transport } from "./calls.js";
import { clock, download, empty, h, heading, moment } from "./dom.js";
import { endLine, noteLine, promptLine, turnLine } from "./transcript.js";
import { waveform } from "./waveform.js";

const MEDIA = {
  loss_percent: ["Loss", "%"],
  jitter_ms: ["Jitter", " ms"],
  round_trip_ms: ["Round trip", " ms"],
  received: ["Packets received"],
  lost: ["Packets lost"],
  late: ["Packets late"],
  refused: ["Packets refused"],
  sent: ["Packets sent"],
  lost_by_peer: ["Sent but lost"],
};

export async function callPage({ id, signal, refresh }) {
  const path = `calls/${encodeURIComponent(id)}`;
  const call = await api(path);
  const live = !call.ended_at;
  const wav = call.recorded && !live ? await request(`${path}/audio`, { signal }).then((r) => r.arrayBuffer(), () => null) : null;
  const { element, playFrom } = waveform(call, lengthMs(call), wav, signal);
  if (live) {
    const progress = ({ ended_at, turns, events }) => [ended_at, turns.length, events.length].join();
    poll(1000, signal, async () => progress(await api(path)) !== progress(call) && !signal.aborted && refresh());
  } else if (!call.recorded) {
    element.append(h("p.aside", "This call was not recorded. To record calls, set ", h("code", "audio = true"), " under ", h("code", "[records]"), "."));
  }
  const summary = `${call.dialog} · ${moment(call.started_at)} · ${live ? "in progress" : clock(lengthMs(call))}`;
  const lines = timeline(call, playFrom);
  return [
    heading(party(call), summary, live && hangUpButton(call), wav && download(`api/${path}/audio`, "Recording")),
    element,
    h(
      "div.record",
      h("section.card", h("header", h("h2", "Timeline")), lines.length ? h("ol.transcript.timed", lines) : empty("Nothing said yet")),
      h("aside", facts("Call", callFacts(call)), facts("Line", mediaFacts(call.media))),
    ),
    call.sip.length > 0 && h("section.card.sip", h("header", h("h2", "SIP trace")), call.sip.map(sipMessage)),
  ];
}

function timeline(call, playFrom) {
  const entries = [];
  const turns = [...call.turns];
  const addTurn = (turn) =>
    entries.push([turn.speech_start_ms ?? turn.ended_ms, turnLine(turn, turn.audible && labelling(turn))]);
  // Events and turns are timed by two clocks, so a turn is placed by the question that it answers.
  for (const { kind, at_ms, detail } of call.events) {
    if (kind === "note" && detail.kind !== "barge-in") entries.push([at_ms, noteLine(detail)]);
    if (kind !== "prompt") continue;
    const line = promptLine(detail);
    entries.push([at_ms, line]);
    if (detail.listening && turns[0]?.prompt === detail.text) {
      line.classList.toggle("cut", turns[0].barged_in);
      addTurn(turns.shift());
    }
  }
  turns.forEach(addTurn);
  if (call.ended_at) entries.push([lengthMs(call), endLine(call)]);
  return entries.map(([ms, line]) => {
    const play = { onclick: () => playFrom(Math.max(0, ms - 200)), "aria-label": `Play from ${clock(ms)}` };
    line.prepend(playFrom ? h("button.at", play, clock(ms)) : h("span.at", clock(ms)));
    return line;
  });
}

const labelling = (turn) => h("details.labelling", h("summary", turn.said == null ? "Label" : "Labelled"), labelForm(turn));

const callLink = (id) => h("a", { href: `#/calls/${id}` }, h("code", id));

const callFacts = (call) => [
  ["From", call.caller],
  ["To", call.dialled],
  ["By", transport(call)],
  ["Node", call.node],
  ["Id", h("code", call.id)],
  ...(call.parent ? [["Dialled from", callLink(call.parent)]] : []),
  ...call.children.map((id) => ["Second leg", callLink(id)]),
];

const mediaFacts = (media) =>
  Object.entries(MEDIA)
    .filter(([name]) => name in media)
    .map(([name, [title, unit = ""]]) => [title, media[name].toLocaleString(undefined, { maximumFractionDigits: 1 }) + unit]);

const facts = (title, pairs) =>
  pairs.length > 0 && h("section.card", h("header", h("h2", title)), h("dl", pairs.map(([name, value]) => [h("dt", name), h("dd", value)])));

const sipMessage = ({ at_ms, sent, text }) =>
  h(
    "details",
    h("summary", h("span.at", `${(at_ms / 1000).toFixed(3)} s`), h("span.way", sent ? "Sent" : "Received"), h("code", text.split("\n")[0])),
    h("pre", text),
  );
