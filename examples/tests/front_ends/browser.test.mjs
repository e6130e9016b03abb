// The `chat` page in Chromium, in front of the `service` example. With PICTURE, it saves one there.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { createServer } from "vite";
import { begin, call, gate, say, serve, write } from "./model.mjs";

const MARKUP = "<script>window.ran = true</script>";

async function start(context, flags) {
  const root = fs.mkdtempSync(`${tmpdir()}/chat-`);
  fs.writeFileSync(`${root}/station.toml`, "port = 8086\ninterval = 60\n");
  const args = ["--port", "0", "--edit", "--root", root, "--journals", `${root}/runs`, ...flags];
  const service = spawn(`${process.env.EXAMPLES}/service`, args, { env: {}, stdio: ["ignore", "inherit", "pipe"] });
  context.after(() => service.kill() && fs.rmSync(root, { recursive: true }));
  const [listening] = await once(createInterface(service.stderr), "line");
  process.env.SERVICE = listening.match(/http:\/\/127\.0\.0\.1:\d+/)[0];

  const site = await (await createServer({ root: import.meta.dirname, logLevel: "error" })).listen();
  context.after(() => site.close());
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  context.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 760, height: 300 } });
  await page.goto(site.resolvedUrls.local[0]);
  return { page, settings: () => fs.readFileSync(`${root}/station.toml`, "utf8") };
}

const edit = (from, to) => ({ path: "station.toml", edits: [{ old_text: from, new_text: to }] });

test("ask, watch a call, approve it, reload in the middle, and get the answer", async (context) => {
  const [writing, answering] = [gate(), gate()];
  const input = JSON.stringify(edit("port = 8086", "port = 9000"));
  const model = await serve(context, [
    [begin("edit_file"), write(input.slice(0, 23)), writing, write(input.slice(23))],
    [say("The station now uses "), answering, say(`port 9000. ${MARKUP}`)],
    call("edit_file", edit("interval = 60", "interval = 30")),
  ]);
  const { page, settings } = await start(context, model.flags);
  const ask = async (text) => {
    await page.getByLabel("Message").fill(text);
    await page.getByRole("button", { name: "Send" }).click();
  };

  await ask("Move the station to port 9000.");
  await page.locator('[data-state="input-streaming"]', { hasText: '{"path":"station.toml"}' }).waitFor();
  writing.open();
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.reload();
  await page.getByRole("button", { name: "Approve" }).waitFor();
  assert.match(settings(), /8086/);
  await page.getByRole("button", { name: "Approve" }).click();

  await page.getByText("The station now uses").waitFor();
  await page.reload();
  await page.getByRole("button", { name: "Stop" }).waitFor();
  answering.open();
  await page.getByRole("button", { name: "Regenerate" }).waitFor();

  assert.deepEqual(await page.locator(".assistant .text").allTextContents(), [`The station now uses port 9000. ${MARKUP}`]);
  assert.deepEqual(await page.locator(".call .state").allTextContents(), ["output available", "output available"]);
  assert.deepEqual([await page.locator("main script").count(), await page.evaluate(() => window.ran)], [0, undefined]);
  assert.deepEqual([settings(), model.requests.length], ["port = 9000\ninterval = 60\n", 2]);

  await ask("Halve the interval.");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.getByRole("button", { name: "Regenerate" }).waitFor();
  if (process.env.PICTURE) await page.screenshot({ path: process.env.PICTURE, fullPage: true });
});
