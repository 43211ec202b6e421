// The lists of calls: those in progress, and all.

import { api, dialogChoices, filters, paged, poll, request, withQuery } from "./api.js";
import { badge, clock, download, empty, fill, h, heading, moment, select, table } from "./dom.js";
import { ending } from "./transcript.js";

export const party = (call) => (call.outbound ? `To ${call.dialled}` : call.caller || "Unknown caller");

export const transport = (call) => ({ sip: "SIP", webrtc: "WebRTC" })[call.transport];

export const lengthMs = (call) => (call.ended_at ? new Date(call.ended_at) : new Date()) - new Date(call.started_at);

export function hangUpButton(call) {
  const onclick = async () => {
    await request(`calls/${call.id}/hangup`, { method: "POST" });
    button.disabled = true;
  };
  const button = h("button.danger", { onclick }, "Hang up");
  return button;
}

const callLink = (call) => [h("a", { href: `#/calls/${call.id}` }, party(call)), h("small", `${transport(call)} · ${call.node}`)];

const turns = (call) => [h("span.count", call.turn_count), call.failed_turns > 0 && badge(`${call.failed_turns} failed`, "warn")];

function line(call) {
  if (call.loss_percent == null) return "";
  const figures = `${call.loss_percent.toFixed(1)}% · ${Math.round(call.jitter_ms)} ms`;
  return call.loss_percent >= 3 || call.jitter_ms >= 50 ? badge(figures, "warn") : figures;
}

function outcome(call) {
  if (!call.ended_at) return badge("Live", "good");
  return call.ended_by === "server" ? badge(call.end_reason, "bad") : ending(call);
}

export async function callsPage({ query, status }) {
  const { element, body, row } = table([
    ["Caller", callLink, "lead"],
    ["Dialog", (call) => call.dialog],
    ["Started", (call) => moment(call.started_at), "figure"],
    ["Length", (call) => clock(lengthMs(call)), "figure"],
    ["Turns", turns, "figure"],
    ["Loss · jitter", line, "figure"],
    ["Ending", outcome],
  ]);
  const more = await paged("calls", query, body, row);
  const nothing = Object.keys(query).length
    ? empty("No call fits", "Try fewer filters.")
    : empty("No calls yet", h("a", { href: "#/phone" }, "Make one"), " from this browser, or dial in by SIP.");
  return [
    heading(
      "Calls",
      "Open one to see what was asked, what was heard and why it ended.",
      download(withQuery("api/export/calls.csv", query), "Calls CSV"),
      download(withQuery("api/export/turns.csv", query), "Turns CSV"),
    ),
    filters(
      "calls",
      h("input", { type: "search", name: "search", value: query.search, placeholder: "Caller, number or call id", "aria-label": "Search" }),
      select("Dialog", "dialog", dialogChoices(status), query.dialog),
      h("label.check", h("input", { type: "checkbox", name: "troubled", value: "true", checked: Boolean(query.troubled) }), "With trouble"),
    ),
    h("div.card", body.children.length ? element : nothing),
    more,
  ];
}

export async function livePage({ signal }) {
  const { element, body, row } = table([
    ["Caller", callLink, "lead"],
    ["Dialog", (call) => call.dialog],
    ["Length", (call) => clock(call.elapsed_ms), "figure"],
    ["Turns", turns, "figure"],
    ["Latest prompt", (call) => call.prompt, "wide"],
    ["", hangUpButton, "action"],
  ]);
  const card = h("div.card");
  const nothing = empty("No call is in progress", "New ones appear here by themselves.");
  const rows = new Map();
  // Rows are changed in place, so that a link or button keeps its focus and a click is never lost.
  async function update() {
    const calls = new Map((await api("calls/live")).map((call) => [call.id, call]));
    for (const [id, old] of rows) if (!calls.has(id) && rows.delete(id)) old.remove();
    for (const [id, call] of calls) {
      const fresh = row(call);
      if (rows.has(id)) for (const cell of [4, 3, 2]) rows.get(id).cells[cell].replaceWith(fresh.cells[cell]);
      else rows.set(id, body.appendChild(fresh));
    }
    const wanted = calls.size ? element : nothing;
    if (card.firstChild !== wanted) fill(card, wanted);
  }
  await update();
  poll(1000, signal, update);
  return [heading("Live calls", "Calls in progress, on every node."), card];
}
