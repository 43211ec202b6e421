// The lines of a conversation, for the phone and for a call's record alike.

import { badge, gauge, h, percent, seconds } from "./dom.js";

export const promptLine = ({ text }) => h("li.line.prompt", h("div.bubble", text || h("em", "No words")));

/** "good", "warn" or "bad": accepted, in need of confirming or silent, or rejected. */
export const toneOf = (turn) => (turn.status === "nomatch" ? "bad" : turn.accepted ? "good" : "warn");

export function verdict(turn) {
  if (turn.status !== "match") return turn.status === "nomatch" ? "No match" : "No input";
  return turn.secret ? "Secret" : turn.value;
}

export function turnLine(turn, ...extras) {
  const spoken = turn.status !== "noinput" && !turn.by_keypad;
  const words = turn.by_keypad ? turn.keys : turn.text;
  const others = turn.nbest.filter(({ value, confidence }) => (turn.status === "match" ? value !== turn.value && confidence >= 0.01 : true));
  const remarks = [
    spoken && turn.confidence > 0 && h("span.confidence", gauge(turn.confidence, toneOf(turn)), `${percent(turn.confidence)} sure`),
    turn.by_keypad && badge("Keypad"),
    turn.barged_in && badge(`Barge-in at ${seconds(turn.played_ms)}`, "info"),
    spoken && turn.speech_end_ms != null && h("span", `decided in ${turn.ended_ms - turn.speech_end_ms} ms`),
    turn.fault && badge(`The recognizer failed: ${turn.fault}`, "bad"),
  ];
  return h(
    `li.line.answer.${toneOf(turn)}`,
    h(
      "div.bubble",
      h("strong", verdict(turn)),
      words && words !== turn.value ? h("q", words) : null,
      h("div.remarks", remarks.filter(Boolean)),
      others.length > 0 && h("div.remarks", turn.status === "match" ? "Or" : "Nearest", others.slice(0, 4).map(alternative)),
      extras,
    ),
  );
}

const alternative = ({ value, text, confidence }) => h("span.alternative", { title: text }, h("b", value), ` ${percent(confidence)}`);

export function noteLine({ kind, detail: { traceback, ...detail } }) {
  const facts = Object.entries(detail).map(([name, value]) =>
    h("span", `${name.replaceAll("_", " ")} `, h("b", typeof value === "object" ? JSON.stringify(value) : String(value))),
  );
  const story = traceback && h("details", h("summary", "Traceback"), h("pre", traceback));
  return h("li.line.note", h("div.remarks", badge(kind, kind === "fault" ? "bad" : "plain"), facts), story);
}

const ENDERS = { caller: "The caller hung up", dialog: "The dialog finished", operator: "An operator hung up", server: "The server ended it" };

export const ending = (call) => ENDERS[call.ended_by];

export const endLine = (call) =>
  h("li.line.note", h("div.remarks", badge(ending(call), call.ended_by === "server" ? "bad" : "plain"), call.ended_by !== "dialog" && call.end_reason));
