// Rejected answers, to listen to and to label.

import { filters, paged, request, withQuery } from "./api.js";
import { download, empty, fill, h, heading, icon, percent, select } from "./dom.js";

const player = new Audio();

export function labelForm(turn) {
  const match = turn.status === "match";
  const field = (value, placeholder) => h("input", { value, placeholder, maxlength: 1000, autocomplete: "off", autocapitalize: "off" });
  const said = field(turn.said ?? (match ? turn.text : ""), "No words");
  const expect = field(turn.expect ?? (match ? turn.value : ""), "None: no match is right");
  const state = h("span.saved", { role: "status" });
  const remove = h("button.plain", { type: "button", hidden: turn.said == null, onclick: () => save("DELETE") }, "Remove");
  async function save(method, body) {
    await request(`answers/${turn.id}/label`, { method, body });
    state.textContent = body ? "Saved" : "Removed";
    remove.hidden = !body;
  }
  function onsubmit(event) {
    event.preventDefault();
    save("PUT", { said: said.value.trim(), expect: expect.value.trim() });
  }
  function listen() {
    player.src = `api/answers/${turn.id}/audio`;
    player.play();
    said.focus({ preventScroll: true });
  }
  function take({ text, value }) {
    [said.value, expect.value] = [text, value];
    said.focus();
  }
  const guesses = turn.nbest.slice(0, 4).map((guess) =>
    h("button.alternative", { type: "button", title: guess.text, onclick: () => take(guess) }, h("b", guess.value), ` ${percent(guess.confidence)}`),
  );
  return h(
    "form.label",
    { onsubmit, oninput: () => fill(state) },
    h("button.listen", { type: "button", onclick: listen }, icon("play"), "Listen"),
    h("label", "Words said", said),
    h("label", "Right value", expect),
    h("div.save", h("button.primary", "Save"), remove, state),
    guesses.length > 0 && h("div.remarks", "Fill in from", guesses),
  );
}

function answerCard(turn) {
  const nearest = turn.nbest.map(({ value, confidence }) => `${value} (${percent(confidence)})`).join(", ");
  return h(
    "li.card",
    h("div.question", h("strong", turn.prompt), h("small", h("code", turn.grammar), " · ", h("a", { href: `#/calls/${turn.call_id}` }, "Open the call"))),
    turn.audible ? labelForm(turn) : h("p.aside", "Not recorded. ", nearest ? `Nearest: ${nearest}.` : "Nothing in the grammar came close."),
  );
}

export async function answersPage({ query, status }) {
  const list = h("ol.answers");
  const more = await paged("answers", query, list, answerCard);
  const nothing = query.labelled
    ? empty("No answer has a label yet", "Label rejected answers here, and accepted ones on their call's page.")
    : empty("No rejected answer is waiting", "Speech that fits no grammar appears here.");
  const onePrompt = h("input", { type: "checkbox", name: "prompt_id", value: query.prompt_id, checked: true });
  return [
    heading(
      "Answers",
      ["Say what callers really said, then export it for ", h("code", "cordboard evaluate"), " and ", h("code", "adapt"), "."],
      download(withQuery("api/export/labels.zip", { prompt_id: query.prompt_id }), "Labelled answers"),
    ),
    !status.recording && h("p.notice.warn", "To listen to answers, set ", h("code", "audio = true"), " under ", h("code", "[records]"), "."),
    filters(
      "answers",
      select("Kind", "labelled", [["", "Rejected, to label"], ["true", "Labelled"]], query.labelled),
      query.prompt_id && h("label.check", onePrompt, "Only the chosen question"),
    ),
    list.children.length ? list : h("div.card", nothing),
    more,
  ];
}
