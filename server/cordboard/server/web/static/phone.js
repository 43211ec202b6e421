// The browser phone. There is one for the life of the tab, so a call goes on while other pages are open.

import { clock, empty, fill, h, icon } from "./dom.js";
import { Line, microphoneBar } from "./line.js";
import { endLine, noteLine, promptLine, turnLine } from "./transcript.js";

const KEYS = { 1: "", 2: "ABC", 3: "DEF", 4: "GHI", 5: "JKL", 6: "MNO", 7: "PQRS", 8: "TUV", 9: "WXYZ", "*": "", 0: "", "#": "" };
const KEY_ORDER = [..."123456789*0#"];
let phone;

export function phonePage({ status }) {
  phone ??= new Phone(status.services);
  return phone.element;
}

class Phone {
  state = h("strong", { role: "status" }, "Ready to call");
  timer = h("span.timer");
  hint = h("p.hint");
  level = h("i");
  trouble = h("p.notice.warn", { role: "alert", hidden: true });
  lines = h("ol.transcript", { "aria-live": "polite" });
  record = h("a", { hidden: true }, "Open this call's record");
  placeholder = empty("Nothing said yet", "Pick a service and press Call. Prompts and answers appear here as they happen, and you may talk over a prompt.");
  button = h("button.call", { onclick: () => (this.line ? this.line.close() : this.dial()) });
  mute = h("button.mute", { "aria-label": "Mute", title: "Mute", onclick: () => this.setMuted(this.mute.ariaPressed !== "true") }, icon("mic"));

  constructor(services) {
    const choices = services.map((service, index) =>
      h("label", h("input", { type: "radio", name: "service", checked: !index, onchange: () => this.choose(service) }), h("span", service.name)),
    );
    this.services = h("fieldset.services", h("legend", "Service"), choices);
    this.keys = new Map(KEY_ORDER.map((key) => [key, h("button", { "aria-label": key, onclick: () => this.press(key) }, key, h("small", KEYS[key]))]));
    this.keypad = h("fieldset.keypad", { "aria-label": "Keypad" }, [...this.keys.values()]);
    const meter = h("div.meter", { role: "img", "aria-label": "Microphone level" }, this.level);
    const display = h("div.display", h("div.state", this.state, this.timer), this.hint, meter);
    this.scroller = h("div.scroller", { tabindex: 0, role: "region", "aria-label": "Conversation" }, this.placeholder, this.lines);
    this.element = h(
      "div.phone",
      h("section.card.handset", h("h1.unseen", "Phone"), this.services, display, this.trouble, h("div.controls", this.button, this.mute), this.keypad),
      h("section.card.conversation", h("header", h("h2", "Conversation"), this.record), this.scroller),
    );
    addEventListener("keydown", (event) => this.type(event));
    addEventListener("pagehide", () => this.line?.close());
    this.choose(services[0]);
    this.warn(microphoneBar());
    this.show("Ready to call");
  }

  choose(service) {
    this.service = service;
    this.hint.textContent = service.hint;
  }

  dial() {
    this.warn(microphoneBar());
    fill(this.lines);
    this.record.hidden = true;
    const line = (this.line = new Line({
      event: (event) => (this.line ?? line) === line && this.hear(event),
      warning: (text) => this.warn(text),
      connected: () => {
        this.show(`Connected to ${this.service.name}`, true);
        this.animate(line, performance.now());
      },
      closed: (trouble) => {
        this.line = null;
        this.show(trouble ? "The call failed" : "Call ended");
        if (trouble) fill(this.trouble, trouble).hidden = false;
      },
    }));
    this.show(`Calling ${this.service.name}…`);
    this.timer.textContent = "";
    line.dial(this.service.name);
  }

  show(state, connected = false) {
    this.state.textContent = state;
    this.services.disabled = Boolean(this.line);
    this.keypad.disabled = this.mute.disabled = !connected;
    this.element.classList.toggle("busy", Boolean(this.line));
    fill(this.button, icon("phone"), this.line ? "Hang up" : "Call");
    this.setMuted(false);
  }

  warn(text) {
    fill(this.trouble, text, " The keypad works without it.").hidden = !text;
  }

  setMuted(muted) {
    this.mute.ariaPressed = String(muted);
    this.line?.mute(muted);
  }

  animate(line, began) {
    this.level.style.width = line.closed ? 0 : `${100 * line.level()}%`;
    if (line.closed) return;
    this.timer.textContent = clock(performance.now() - began);
    setTimeout(() => this.animate(line, began), 60);
  }

  hear(event) {
    if (event.type === "started") {
      this.record.href = `#/calls/${event.call_id}`;
      this.record.hidden = false;
      this.placeholder.remove();
    } else if (event.type === "note" && event.kind === "barge-in") {
      [...this.lines.querySelectorAll(".prompt")].at(-1)?.classList.add("cut");
    } else {
      this.lines.append({ prompt: promptLine, turn: turnLine, note: noteLine, ended: endLine }[event.type](event));
      this.scroller.scrollTop = this.scroller.scrollHeight;
    }
  }

  press(key) {
    this.line?.press(key);
    this.keys.get(key).animate({ transform: ["scale(0.92)", "none"], opacity: [0.5, 1] }, 200);
  }

  type(event) {
    if (!this.element.isConnected || !this.line || event.repeat || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    if (event.key === "Escape") this.line.close();
    else if (this.keys.has(event.key)) this.press(event.key);
  }
}
