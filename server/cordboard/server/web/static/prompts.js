// How each question fares.

import { api, dialogChoices, filters, withQuery } from "./api.js";
import { empty, fill, gauge, h, heading, percent, select, table } from "./dom.js";

const PERIODS = [["1", "Today (UTC)"], ["", "Last 7 days"], ["30", "Last 30 days"], ["365", "Last year"]];

const rate = (count, tone) => (prompt) => {
  const share = prompt[count] / prompt.asked;
  return h(share ? "span.rate" : "span.rate.zero", { title: `${prompt[count]} of ${prompt.asked}` }, percent(share), gauge(share, tone));
};

function wording({ prompt, dialog, prompt_id, nomatch }) {
  const link = nomatch > 0 && [" · ", h("a", { href: withQuery("#/answers", { prompt_id }) }, "Rejected answers")];
  return [prompt || h("em", "No words"), h("small", dialog, link)];
}

export async function promptsPage({ query, status }) {
  const { element, body, row } = table([
    ["Question", wording, "lead"],
    ["Asked", (prompt) => prompt.asked.toLocaleString(), "figure"],
    ["No match", rate("nomatch", "bad"), "figure"],
    ["No input", rate("noinput", "warn"), "figure"],
    ["Hang-up", rate("hang_up", "bad"), "figure"],
    ["Barge-in", rate("barge_in", "info"), "figure"],
  ]);
  const prompts = await api(withQuery("prompts", query));
  fill(body, prompts.map(row));
  return [
    heading("Prompts", "The questions that lose the most callers come first."),
    filters("prompts", select("Dialog", "dialog", dialogChoices(status), query.dialog), select("Period", "days", PERIODS, query.days)),
    h("div.card.rates", prompts.length ? element : empty("No question was asked in this time", "Rates appear after the first call.")),
  ];
}
