// Talking to the server.

import { h } from "./dom.js";

export class Refusal extends Error {
  constructor(message, status) {
    super(message[0].toUpperCase() + message.slice(1) + ".");
    this.status = status;
  }
}

/** Add the parameters that have a value. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export async function request(path, { body, headers, ...options } = {}) {
  const response = await fetch(`api/${path}`, {
    ...options,
    body: body && JSON.stringify(body),
    headers: { "content-type": "application/json", ...headers },
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal("the server cannot be reached");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(detail ?? `the server answered ${response.status}`, response.status);
}

export const api = async (path, options) => (await request(path, options)).json();

/** Run `work` every `ms` until `signal` is aborted. A failed round leaves the last good one on show. */
export async function poll(ms, signal, work) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, ms));
    if (signal?.aborted) return;
    if (!document.hidden) await work().catch(() => {});
  }
}

const PAGE = 50;

/** Fill `list` with the first page of `path`, and return the button that fetches the next. */
export async function paged(path, parameters, list, draw) {
  let before;
  const more = h("button.more", { onclick: load }, "Show older");
  async function load() {
    more.disabled = true;
    const items = await api(withQuery(path, { ...parameters, before, limit: PAGE })).finally(() => (more.disabled = false));
    list.append(...items.map(draw));
    before = items.at(-1)?.id;
    more.hidden = items.length < PAGE;
  }
  await load();
  return more;
}

/** A form whose fields are the page's own parameters. */
export function filters(page, ...fields) {
  const apply = (event) => {
    event.preventDefault();
    location.hash = withQuery(`#/${page}`, Object.fromEntries(new FormData(form)));
  };
  const form = h("form.filters", { onchange: apply, onsubmit: apply, role: "search" }, fields);
  return form;
}

export const dialogChoices = (status) => [["", "All dialogs"], ...status.services.map(({ name }) => [name, name])];
