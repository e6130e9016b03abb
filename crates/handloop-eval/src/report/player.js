
// The player reads a journal's records as they are stored, so any journal opens in it.

/** @typedef {{kind: string, label: string, text: string, mark?: string, tokens?: number, window?: number}} Frame */

const NEWEST_FORMAT = 1;
const PLAY_MILLISECONDS = 900;

/** @type {(part: Json) => string} */
const partText = ({ content }) =>
  content.text ?? content.tool_result?.text ?? (content.media ? `[${content.media.media_type}]` : "");

/** @type {(message: Json) => string} */
const messageText = (message) => message.parts.map(partText).join("");

/** @type {(reply: Json) => Frame[]} */
function replyFrames(reply) {
  const size = { kind: "model", tokens: reply.context_tokens, window: reply.context_window };
  const frames = reply.message.parts.flatMap((/** @type {Json} */ part) => {
    const { tool_call: call, reasoning } = part.content;
    if (call) {
      const mark = call.origin === "native" ? undefined : call.origin;
      const written = mark === "rescued" && reply.original ? `\n\nWritten as: ${messageText(reply.original)}` : "";
      return [{ ...size, label: `Calls ${call.name}`, text: call.arguments + written, mark }];
    }
    const text = reasoning ?? partText(part);
    return text ? [{ ...size, label: reasoning ? "Reasoning" : "Model", text }] : [];
  });
  return frames.length ? frames : [{ ...size, label: "Model", text: "(an empty reply)" }];
}

/** @type {(record: Json) => Frame[]} */
function recordFrames(record) {
  const [[type, it]] = Object.entries(record);
  /** @type {(label: string, text: string, kind?: string) => Frame[]} */
  const one = (label, text, kind = "") => [{ kind, label, text }];
  switch (type) {
    case "prompted": return one("User", messageText(it.message));
    case "observed": return one("The host's own call", messageText(it.message));
    case "proposed": return it.calls.flatMap((/** @type {Json} */ call) => one(`The host calls ${call.name}`, call.arguments));
    case "screened": return it.message ? one("The prompt checks made that", messageText(it.message)) : [];
    case "rewound": return one("Rewound", `The conversation goes back to before turn ${it.turn}, counted from 0.`);
    case "checked": return [
      ...(it.rewritten ? one("The checks made that", it.rewritten) : []),
      ...(it.objection === undefined ? one("The checks", "The answer passed.") : one("The checks", it.objection, "failed")),
    ];
    case "queued": return one("User, queued", messageText(it.message));
    case "imported": return it.messages.flatMap((/** @type {Json} */ message) => one(`Imported, ${message.role}`, messageText(message)));
    case "noticed": return one("The loop", it.text);
    case "chose": return one("The model chooses", it.tool ?? "No tool");
    case "replied": return replyFrames(it);
    case "held": return one("Waits for the host", it.hold);
    case "finished": return one(`Result of ${it.result.name}: ${it.result.status}`, it.result.text, it.result.status === "ok" ? "" : "failed");
    case "revised": return one(`Result of ${it.result.name}, after the hooks: ${it.result.status}`, it.result.text);
    case "compacted": return [{ kind: "", label: "Compacted", text: `From ${it.before_tokens} tokens to ${it.after_tokens}`, tokens: it.after_tokens }];
    case "stopped": return one("Stopped", it.outcome.stop.replaceAll("_", " "));
    // A sub-agent has a context of its own, which is not this meter's.
    case "nested": return recordFrames(it.record).map(({ kind, label, text, mark }) => ({ kind, label: `Sub-agent › ${label}`, text, mark }));
    default: return [];
  }
}

/** @type {(bytes: Uint8Array) => Json[]} */
function parseJournal(bytes) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  // A run that was serialised whole is one array.
  const lines = text.trimStart().startsWith("[") ? [text] : text.split("\n");
  const records = lines.flatMap((line, at) => {
    try {
      return line.trim() ? JSON.parse(line) : [];
    } catch {
      if (at > 0 && at === lines.length - 1) return []; // torn by a crash
      throw new Error(`line ${at + 1} is not a record`);
    }
  });
  const version = records[0]?.created?.version;
  if (!version) throw new Error("it is not a handloop journal");
  if (version > NEWEST_FORMAT) throw new Error(`it has format version ${version}, and this page reads up to ${NEWEST_FORMAT}`);
  records.forEach(recordFrames);
  return records;
}

class Pane {
  /** @type {Frame[]} */
  frames = [];
  select = make("select", "");
  meter = make("meter", "");
  reading = make("div", "quiet reading");
  problem = make("div", "failure problem");
  list = make("div", "frames");

  /** @param {string} side */
  constructor(side) {
    const file = Object.assign(make("input", ""), { type: "file", ariaLabel: `Open a journal on the ${side}` });
    file.onchange = () => file.files?.[0] && this.open(file.files[0]).finally(() => (file.value = ""));
    this.select.ariaLabel = `The run on the ${side}`;
    this.meter.ariaLabel = "Context tokens";
    this.select.onchange = () => this.choose(this.select.selectedIndex);
    const chooser = make("div", "chooser", this.select, make("span", "quiet", "or a journal:"), file);
    byId("panes").append(make("div", "pane", chooser, this.problem, this.meter, this.reading, this.list));
  }

  /** @param {File} file */
  async open(file) {
    try {
      offer({ name: file.name, records: parseJournal(new Uint8Array(await file.arrayBuffer())) });
      this.choose(runs.length - 1);
    } catch (error) {
      this.problem.textContent = `${file.name} cannot be opened: ${/** @type {Error} */ (error).message}.`;
    }
  }

  /** @param {number} at */
  choose(at) {
    this.select.selectedIndex = at;
    this.frames = runs[at]?.records?.flatMap(recordFrames) ?? [];
    this.problem.textContent = runs[at]?.records === null ? "This trial's journal is missing or damaged." : "";
    this.list.replaceChildren();
    go(1);
  }

  /** @type {(count: number, largest: number) => void} */
  show(count, largest) {
    const shown = this.frames.slice(0, count);
    while (this.list.children.length > shown.length) this.list.lastChild?.remove();
    for (const { kind, label, text, mark } of shown.slice(this.list.children.length)) {
      const heading = make("div", "label", label, mark ? make("span", "mark", mark) : "");
      this.list.append(make("div", `frame ${kind}`, heading, make("pre", "", text)));
    }
    this.list.scrollTop = this.list.scrollHeight;
    const tokens = shown.findLast((frame) => frame.tokens)?.tokens ?? 0;
    const window = this.frames.find((frame) => frame.window)?.window;
    Object.assign(this.meter, { max: window ?? largest, value: tokens });
    this.reading.textContent = `${tokens} tokens of context${window ? `, in a window of ${window}` : ""}`;
  }
}

/** @type {Run[]} */
const runs = [];
const panes = [new Pane("left"), new Pane("right")];
let position = 1;
/** @type {number | undefined} */
let timer;

/** @type {() => number} */
const length = () => Math.max(...panes.map((pane) => pane.frames.length));

/** @param {Run} run */
function offer(run) {
  runs.push(run);
  for (const { select } of panes) {
    const chosen = select.selectedIndex;
    select.append(make("option", "", run.grade ? `${run.name}: ${run.grade}` : run.name));
    select.selectedIndex = chosen;
  }
}

/** @type {(to: number, keepPlaying?: boolean) => void} */
function go(to, keepPlaying = false) {
  position = Math.min(Math.max(to, 1), length());
  const largest = panes.flatMap((pane) => pane.frames).reduce((most, it) => Math.max(most, it.tokens ?? 0), 1);
  panes.forEach((pane) => pane.show(position, largest));
  clearTimeout(timer);
  timer = keepPlaying && position < length() ? setTimeout(() => go(position + 1, true), PLAY_MILLISECONDS) : undefined;
  byId("position").textContent = `${position} of ${length()}`;
  byId("play").textContent = timer ? "Pause" : "Play";
}

/** @type {Record<string, () => void>} */
const actions = {
  restart: () => go(1),
  back: () => go(position - 1),
  next: () => go(position + 1),
  end: () => go(length()),
  play: () => (timer ? go(position) : go(position < length() ? position + 1 : 1, true)),
};
["restart", "back", "next", "play"].forEach((id) => (byId(id).onclick = actions[id]));

addEventListener("keydown", (event) => {
  const action = { Home: "restart", ArrowLeft: "back", ArrowRight: "next", End: "end", " ": "play" }[event.key];
  // A control that has the focus keeps its own keys.
  const owners = event.key === " " ? "select, input, button, summary" : "select";
  const isOwned = event.target instanceof Element && event.target.matches(owners);
  if (!action || isOwned || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[action]();
});

data.runs.forEach(offer);
// The pair that is most worth seeing: one case and seed on which two variants fared differently.
/** @type {(run: Run) => number} */
const rival = (run) => runs.findIndex((it) => it.case === run.case && it.run === run.run && it.grade !== run.grade);
const winner = runs.findIndex((run) => run.grade === "success" && rival(run) >= 0);
panes[0].choose(winner >= 0 ? winner : runs.length ? 0 : -1);
panes[1].choose(winner >= 0 ? rival(runs[winner]) : runs.length > 1 ? 1 : -1);
