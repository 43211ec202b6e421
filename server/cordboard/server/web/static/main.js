// Picks the page from the address, and keeps the top bar up to date.

import { answersPage } from "./answers.js";
import { Refusal, api, poll, request } from "./api.js";
import { callPage } from "./call.js";
import { callsPage, livePage } from "./calls.js";
import { empty, fill, h, icon } from "./dom.js";
import { phonePage } from "./phone.js";
import { promptsPage } from "./prompts.js";

const PAGES = {
  phone: ["Phone", phonePage],
  live: ["Live", livePage],
  calls: ["Calls", (context) => (context.id ? callPage(context) : callsPage(context))],
  prompts: ["Prompts", promptsPage],
  answers: ["Answers", answersPage],
};
const [main, nav, health, fault, signOut] = ["main", "nav", "#health", "#fault", "#sign-out"].map((s) => document.querySelector(s));
let visit;

async function checkStatus() {
  try {
    const status = await api("status");
    const calls = status.live_calls ? ` · ${status.live_calls} live` : "";
    fill(health, h(status.ready ? "i.lamp.good" : "i.lamp.warn"), (status.ready ? "Ready" : "Not taking calls") + calls);
    health.title = `Cordboard ${status.version} on ${status.node}`;
    signOut.hidden = !status.needs_token;
    complain(status.records_fault && `Calls go on, but their records cannot be stored just now: ${status.records_fault}`);
    return status;
  } catch (error) {
    fill(health, h("i.lamp.bad"), error.status === 401 ? "Signed out" : "Out of reach");
    throw error;
  }
}

function complain(text) {
  fault.hidden = !text;
  if (text && fault.textContent !== text) fault.textContent = text;
}

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [path, search] = location.hash.slice(2).split("?");
  const [wanted, id] = path.split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "phone";
  const [title, page] = PAGES[name];
  document.title = `${title} · Cordboard`;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  let content;
  try {
    const query = Object.fromEntries(new URLSearchParams(search));
    content = await page({ id, query, signal, status: await checkStatus(), refresh: show });
  } catch (error) {
    content = error.status === 401 ? signInForm() : h("div.card", empty("This page cannot be shown", error.message));
  }
  if (signal.aborted) return;
  const field = main.contains(document.activeElement) && document.activeElement.name;
  fill(main, content);
  main.querySelector(field ? `.filters [name="${CSS.escape(field)}"]` : "[autofocus]")?.focus();
}

function signInForm() {
  const token = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const complaint = h("p.notice.bad", { role: "alert", hidden: true });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await request("session", { method: "POST", headers: { authorization: `Bearer ${token.value.replace(/[^!-~]/g, "")}` } });
      await show();
    } catch (error) {
      fill(complaint, error.status === 401 ? "That is not this server's token." : error.message).hidden = false;
    }
  }
  const where = h("p", "The token is in the server's ", h("code", "CORDBOARD_HTTP_TOKEN"), " or ", h("code", "http.token"), ".");
  return h("form.card.sign-in", { onsubmit }, h("h1", "Sign in"), where, h("label", "Token", token), complaint, h("button.primary", "Sign in"));
}

fill(nav, Object.entries(PAGES).map(([name, [title]]) => h("a", { href: `#/${name}` }, icon(name), title)));
signOut.onclick = () => request("session", { method: "DELETE" }).then(() => location.reload());
addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
addEventListener("unhandledrejection", ({ reason }) => reason instanceof Refusal && complain(reason.message));
show();
poll(3000, null, checkStatus);
