// The other side is tests/front_ends/official.rs, whose model does what the prompt says.
import { setTimeout as sleep } from "node:timers/promises";

export const url = process.env.URL;
export const get = async (path) => (await fetch(url + path)).text();
export const seen = async () => JSON.parse(await get("/seen"));
export const script = (...steps) => JSON.stringify(steps);
export const say = (text) => ({ say: text });
export const call = (name, input = {}) => ({ call: [name, typeof input === "string" ? input : JSON.stringify(input)] });

/** The results in the model's latest request. */
export async function results() {
  const parts = (await seen()).flatMap((message) => message.parts);
  return parts.flatMap(({ content }) => content.tool_result ?? []).map(({ status, text }) => [status, text]);
}

export async function until(holds) {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries > 1000) throw new Error(`it never held: ${holds}`);
    await sleep(5);
  }
}

/** A turn made of all that a sloppy model and its tools can do, the same for each seed. */
export function randomScript(seed) {
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const pick = (options) => options[below(options.length)];
  const calls = () => pick([
    call("echo", { n: below(9) }), call("Echo", `{n: ${below(9)},}`), call("fail", { n: below(9) }), call("draw", { n: below(9) }),
    call("absent"), call("pay", { euros: below(9) }), call("zone", { n: below(9) }),
    call("clerk", { task: script([call("pay", { euros: below(9) })]) }),
  ]);
  const some = (action) => (below(2) ? [action] : []);
  const step = () => {
    const retried = below(3) ? [] : [...some({ think: "Lost." }), ...some(say("Lost words")), ...some({ begin: ["pay", '{"eu'] }), "reset"];
    const ending = pick([
      () => [...some(say("Let me see. ")), calls(), ...some(calls())],
      () => [calls()],
      () => [say(`Looking. <tool_call>{"name": "echo", "arguments": {"n": ${below(9)}}}</tool_call>`)],
      () => [say(pick(["A rude answer.", "The card is 4111.", "It is dear.", "Fine."]))],
    ]);
    return [...retried, ...some({ think: "Hmm." }), ...ending()];
  };
  return script(...Array.from({ length: 1 + below(3) }, step));
}
