// One WebRTC call: the microphone, the connection, the keys and the call's events.

import { api, withQuery } from "./api.js";

const MICROPHONE_TROUBLE = {
  NotAllowedError: "The microphone was refused. Allow it in this site's settings, beside the address bar, and call again.",
  NotFoundError: "No microphone was found. Plug one in and call again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const INSECURE =
  "Browsers give the microphone only to pages on HTTPS or localhost. Open it at localhost on the server, or give the server a certificate (http.certificate).";
const GATHER_MS = 3000;

export const microphoneBar = () => (navigator.mediaDevices ? null : INSECURE);

/** Resolve on the first `type` event at which `done()` holds. */
function until(target, type, done) {
  return new Promise((resolve) => {
    const check = () => done() && resolve();
    target.addEventListener(type, check);
    check();
  });
}

export class Line {
  #peer;
  #keys;
  #microphone;
  #events;
  #speaker = new Audio();
  #context = new AudioContext();
  #analyser = new AnalyserNode(this.#context, { fftSize: 1024 });
  closed = false;

  /** `on` has `event(event)`, `connected()`, `closed(trouble)` and `warning(text)`. */
  constructor(on) {
    this.on = on;
  }

  async dial(dialog) {
    try {
      const [configuration] = await Promise.all([api("webrtc/configuration", { method: "POST" }), this.#openMicrophone()]);
      if (!this.closed) await this.#connect(dialog, configuration);
    } catch (error) {
      this.close(error.message);
    }
  }

  /** Without a microphone the call still goes ahead, by keypad. */
  async #openMicrophone() {
    if (microphoneBar()) return;
    try {
      // The recognizer does better on the noise itself than on what a suppressor leaves of the speech.
      this.#microphone = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true, noiseSuppression: false } });
    } catch (error) {
      this.on.warning(MICROPHONE_TROUBLE[error.name] ?? `The microphone cannot be used: ${error.message}`);
      return;
    }
    if (this.closed) this.#microphone.getTracks()[0].stop();
    else this.#context.createMediaStreamSource(this.#microphone).connect(this.#analyser);
  }

  async #connect(dialog, configuration) {
    const peer = (this.#peer = new RTCPeerConnection({ ...configuration, bundlePolicy: "max-bundle" }));
    peer.addTrack((this.#microphone ?? this.#silence()).getAudioTracks()[0]);
    peer.ontrack = ({ track }) => {
      this.#speaker.srcObject = new MediaStream([track]);
      this.#speaker.autoplay = true;
    };
    peer.onconnectionstatechange = () => {
      if (peer.connectionState !== "failed") return;
      this.close("No audio could get through. UDP may be blocked, or this network may need a STUN or TURN server (http.ice_servers).");
    };
    this.#keys = peer.createDataChannel("keys");
    this.#keys.onopen = () => this.on.connected();
    this.#keys.onclose = () => this.close();
    await peer.setLocalDescription();
    await Promise.race([
      until(peer, "icegatheringstatechange", () => peer.iceGatheringState === "complete"),
      new Promise((resolve) => setTimeout(resolve, GATHER_MS)),
    ]);
    if (this.closed) return;
    const { id, sdp } = await api("webrtc/calls", { method: "POST", body: { dialog, sdp: peer.localDescription.sdp } });
    if (this.closed) return;
    // The dialog starts when we connect, so listen first and miss none of its events.
    const events = (this.#events = new EventSource(withQuery("api/events", { call: id })));
    events.onerror = () => events.close();
    events.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "ended") {
        events.close();
        this.close();
      }
      this.on.event(event);
    };
    await new Promise((resolve) => ["open", "error"].forEach((type) => events.addEventListener(type, resolve)));
    await peer.setRemoteDescription({ type: "answer", sdp });
  }

  /** The server ends a call that sends it nothing. */
  #silence() {
    const source = new ConstantSourceNode(this.#context, { offset: 0 });
    source.start();
    return source.connect(this.#context.createMediaStreamDestination()).stream;
  }

  press(key) {
    if (this.#keys?.readyState === "open") this.#keys.send(key);
  }

  mute(muted) {
    if (this.#microphone) this.#microphone.getTracks()[0].enabled = !muted;
  }

  /** The microphone's level, from 0 at -60 dBFS to 1 at full scale. */
  level() {
    const samples = new Float32Array(this.#analyser.fftSize);
    this.#analyser.getFloatTimeDomainData(samples);
    const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
    return Math.max(0, 1 + Math.log10(power) / 6);
  }

  close(trouble) {
    if (this.closed) return;
    this.closed = true;
    this.#peer?.close();
    this.#microphone?.getTracks()[0].stop();
    this.#context.close();
    setTimeout(() => this.#events?.close(), 10_000); // The call's last events are still to come.
    this.on.closed(trouble);
  }
}
