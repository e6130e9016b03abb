// `runAgent` and `connectAgent` put each event through the client's schemas and its verifier.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { call, get, randomScript, results, say, script, seen, until, url } from "./stage.mjs";

// The client only warns of a field that it does not know.
console.warn = (warning) => assert.fail(warning);

class Agent extends HttpAgent {
  events = [];

  constructor(threadId = randomUUID()) {
    super({ url: `${url}/ag-ui`, threadId });
    this.subscribe({
      onEvent: ({ event, messages }) => {
        this.events.push(event);
        if (event.type === "MESSAGES_SNAPSHOT") this.beforeSnapshot = rows(messages);
      },
    });
  }

  connect(input) {
    return new HttpAgent({ url: `${url}/connect` }).run(input);
  }

  ask(content, parameters) {
    this.addMessage({ id: randomUUID(), role: "user", content });
    return this.runAgent(parameters);
  }

  answer(payload) {
    return this.runAgent({ resume: this.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload })) });
  }

  get outcome() {
    return this.events.at(-1).outcome;
  }

  get shown() {
    return rows(this.messages);
  }
}

function rows(messages) {
  const all = messages.filter((message) => message.content || message.toolCalls?.length);
  return all.map(({ id, role, content, toolCalls }) => JSON.stringify([id, role, content?.trim?.() ?? content ?? "", toolCalls ?? []])).sort();
}

async function reloaded(agent) {
  const again = new Agent(agent.threadId);
  await again.connectAgent();
  return again;
}

const prompts = async () => (await seen()).filter(({ role }) => role === "user").map((message) => message.parts[0].content.text);

test("text, reasoning, calls as they stream, results and their files arrive", async () => {
  const agent = new Agent();
  await agent.ask(script([{ think: "Hmm." }, say("Let me see."), call("echo", { a: 1 }), call("draw")]));
  const [, reasoning, reply, , , answer] = agent.messages;
  // The two calls run at once, and either may finish first.
  const [echoed, drawn] = reply.toolCalls.map(({ id }) => agent.messages.find(({ toolCallId }) => toolCallId === id));
  assert.deepEqual([reasoning.content, reply.content, echoed.content, answer.content], ["Hmm.", "Let me see.", '{"a":1}', "Done."]);
  assert.deepEqual(drawn.content[1], { type: "image", source: { type: "data", value: "cG5n", mimeType: "image/png" } });
  assert.deepEqual(agent.events.filter(({ type }) => type === "TOOL_CALL_ARGS").map(({ delta }) => delta), ['{"a":', "1}", "{}"]);
  assert.deepEqual(agent.outcome, { type: "success" });
});

test("attachments arrive, and come back in the snapshot", async () => {
  const agent = new Agent();
  const content = [{ type: "text", text: "Look." }, { type: "document", source: { type: "data", value: "cGRm", mimeType: "application/pdf" } }];
  await agent.ask(content);
  assert.deepEqual((await seen())[0].parts[1].content.media, { media_type: "application/pdf", base64: "cGRm" });
  assert.deepEqual(agent.messages[0].content, content);
});

test("an approval is an interrupt that survives a reload", async () => {
  const first = new Agent();
  await first.ask(script([call("pay")], [call("pay", { again: true })]));
  const agent = await reloaded(first);
  assert.deepEqual(agent.pendingInterrupts.map(({ reason, message }) => [reason, message]), [["tool_call", "It costs money."]]);
  await agent.answer({ approved: true });
  await agent.answer({ approved: false, reason: "Once is enough." });
  const [paid, refused] = await results();
  assert.deepEqual([paid, refused[0]], [["ok", "Paid."], "denied"]);
  assert.match(refused[1], /Once is enough\./);
});

test("a form is an interrupt with its schema, and answers that do not fit are refused", async (context) => {
  context.mock.method(console, "error", () => {});
  const agent = new Agent();
  await agent.ask(script([call("book")]));
  assert.deepEqual(agent.pendingInterrupts[0].responseSchema.required, ["guests"]);
  await assert.rejects(agent.answer({ guests: "many" }), /`guests` must be an integer/);
  await agent.answer({ guests: 4 });
  assert.deepEqual(await results(), [["ok", 'Booked: {"guests":4}']]);
});

test("the page runs the tools that it brings, and a result can wait for the next prompt", async () => {
  const agent = new Agent();
  const tools = [{ name: "selection", description: "Reads it.", parameters: { type: "object" } }];
  await agent.ask(script([call("selection")], [call("selection", { again: true })]), { tools });
  agent.addMessage({ id: "r1", role: "tool", toolCallId: agent.outcome.pendingToolCallIds[0], content: "abc" });
  await agent.runAgent({ tools });
  agent.addMessage({ id: "r2", role: "tool", toolCallId: agent.outcome.pendingToolCallIds[0], content: "", error: "None." });
  await agent.ask(script());
  assert.deepEqual(await results(), [["ok", "abc"], ["failed", "None."]]);
});

test("a retry takes its text, reasoning and calls back", async () => {
  const agent = new Agent();
  await agent.ask(script([{ think: "Lost." }, say("Wrong"), { begin: ["pay", '{"eu'] }, "reset", say("Right.")]));
  assert.deepEqual(agent.messages.slice(1).map(({ content, toolCalls }) => [content, toolCalls]), [["", undefined], ["Right.", undefined]]);
});

test("cutting the messages back to a prompt regenerates its answer", async () => {
  const agent = new Agent();
  for (const text of ["One", "Two", "Three"]) await agent.ask(text);
  agent.setMessages(agent.messages.slice(0, 3));
  await agent.runAgent();
  assert.deepEqual([await prompts(), agent.messages.length], [["One", "Two"], 4]);
});

test("a client that is behind cannot regenerate", async () => {
  const first = new Agent();
  await first.ask("One");
  await new Agent(first.threadId).ask("Two");
  first.setMessages(first.messages.slice(0, 1));
  const response = await fetch(first.url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ threadId: first.threadId, runId: "r", messages: first.messages }),
  });
  assert.deepEqual([response.status, await prompts()], [409, ["One", "Two"]]);
});

test("a client that lost its connection before any answer does not run the turn again", async () => {
  for (const hasSnapshot of [false, true]) {
    const agent = new Agent();
    let kept = [{ id: randomUUID(), role: "user", content: script([call("echo")]) }];
    agent.setMessages(kept);
    await agent.runAgent();
    if (hasSnapshot) kept = agent.events.find(({ type }) => type === "MESSAGES_SNAPSHOT").messages;
    const whole = agent.shown;
    agent.setMessages(kept);
    await agent.runAgent();
    assert.deepEqual(agent.shown, whole);
  }
});

test("regenerating replaces the reasoning that the client kept", async () => {
  const agent = new Agent();
  await agent.ask(script([{ think: "Hmm." }, say("Yes.")]));
  agent.setMessages(agent.messages.slice(0, 2));
  await agent.runAgent();
  assert.deepEqual(agent.messages.slice(1).map(({ content }) => content), ["Hmm.", "Yes."]);
});

test("an approval can be sent again to go on after a failure, and runs nothing twice", async () => {
  const agent = new Agent();
  await agent.ask(script([call("pay")], [{ fail: "down" }]));
  await agent.answer({ approved: true });
  await agent.answer({ approved: true });
  assert.deepEqual([agent.events.at(-1).type, await results()], ["RUN_ERROR", [["ok", "Paid."]]]);
});

test("a client that left joins the turn again, by either route", async () => {
  const agent = new Agent();
  const gate = randomUUID();
  const asking = agent.ask(script([say("One "), { await: gate }, say("two.")]));
  await until(() => agent.messages.at(-1).content === "One ");
  agent.abortRun();
  await asking;

  const [running, connecting] = [new Agent(agent.threadId), new Agent(agent.threadId)];
  const joined = [running.runAgent(), connecting.connectAgent()];
  await until(() => running.messages.length && connecting.messages.length);
  await get(`/open/${gate}`);
  await Promise.all(joined);
  assert.deepEqual([running.messages[1].content, connecting.messages[1].content], ["One two.", "One two."]);
});

test("a stop is a cancelled run, and a failure an error without its cause", async () => {
  const agent = new Agent();
  const asking = agent.ask(script([say("Well"), { begin: ["pay", "{"] }, { await: "never" }]));
  await until(() => agent.messages.at(-1).toolCalls);
  await get(`/stop/${agent.threadId}`);
  await asking;
  assert.deepEqual(agent.outcome, { type: "cancelled" });
  await agent.ask(script([say("So"), { fail: "hunter2" }]));
  assert.deepEqual(agent.events.at(-1), { type: "RUN_ERROR", message: "The model gave no response. The agent's log says why." });
});

test("whatever a turn does, the events leave the client with what the journal has", async () => {
  for (let seed = 1; seed <= 150; seed++) {
    const agent = new Agent();
    await agent.ask(randomScript(seed * 7919));
    for (;;) {
      assert.deepEqual(agent.beforeSnapshot, (await reloaded(agent)).shown, `seed ${seed}`);
      const pending = agent.outcome?.pendingToolCallIds ?? [];
      for (const toolCallId of pending) agent.addMessage({ id: randomUUID(), role: "tool", toolCallId, content: "CET" });
      if (!pending.length && agent.outcome?.type !== "interrupt") break;
      await agent.answer({ approved: seed % 2 === 0 });
    }
    assert.match(agent.events.at(-1).message ?? "none", /^none|no answer passed/, `seed ${seed}`);
  }
});
