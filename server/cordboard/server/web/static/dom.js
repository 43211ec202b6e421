// Building elements. Text only ever goes in as text nodes, so nothing that a caller sends can become markup.

/** `h("a.link.big", {href}, "text", child)`. Children that are null, undefined or false are left out. */
export function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...content);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const ICONS = {
  phone: "M5 4h4l2 5-2.5 1.5a11 11 0 0 0 5 5L15 13l5 2v4a2 2 0 0 1-2 2A16 16 0 0 1 3 6a2 2 0 0 1 2-2",
  live: "M3 12h4l3-8 4 16 3-8h4",
  calls: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  prompts: "M5 20v-7M12 20V4M19 20V9",
  answers: "M4 5h16v11H10l-4 4v-4H4zM9 10.5h6",
  play: "M8 5v14l11-7z",
  pause: "M8 5v14M16 5v14",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  mic: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5 11a7 7 0 0 0 14 0M12 18v3",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export const empty = (title, ...text) => h("div.empty", h("strong", title), h("p", ...text));

export const heading = (title, summary, ...tools) =>
  h("div.heading", h("div", h("h1", title), h("p", summary)), h("div.tools", tools));

export const download = (href, text) => h("a.button", { href, download: true }, icon("download"), text);

export const gauge = (share, tone) =>
  h(`span.gauge.${tone}`, { "aria-hidden": "true" }, h("i", { style: { width: `${100 * Math.min(share, 1)}%` } }));

export function select(label, name, choices, chosen) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === (chosen ?? "") }, text));
  return h("select", { name, "aria-label": label }, options);
}

/** A table that turns into cards on a narrow screen. A column is `[title, item => content, class]`. */
export function table(columns) {
  const body = h("tbody");
  const head = h("thead", h("tr", columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title))));
  const row = (item) => h("tr", columns.map(([title, cell, kind]) => h("td", { "data-title": title, class: kind }, cell(item))));
  return { element: h("table", head, body), body, row };
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export function clock(ms) {
  const whole = Math.max(0, Math.floor(ms / 1000));
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
