// Drives our server with the official TypeScript client, in both revisions: client.mjs PROGRAM URL.
import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [program, url] = process.argv.slice(2);
const requestInit = { headers: { Authorization: "Bearer dummy" } };

for (const [mode, version] of [["auto", "2026-07-28"], ["legacy", "2025-11-25"]]) {
  const stdio = new StdioClientTransport({ command: program, args: ["ours"] });
  for (const transport of [stdio, new StreamableHTTPClientTransport(new URL(url), { requestInit })]) {
    const client = new Client({ name: "peer", version: "1" }, { versionNegotiation: { mode } });
    await client.connect(transport);
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    assert.equal(client.getInstructions(), "Look first.");
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map((tool) => tool.name), ["see", "doomed", "buggy"]);

    const notes = [];
    const seen = await client.callTool({ name: "see" }, { onprogress: (note) => notes.push(note.message) });
    assert.deepEqual([seen.content[1].data, notes], ["AAAA", ["looking"]]);
    const wrong = await client.callTool({ name: "see", arguments: { zoom: 2 } });
    assert(wrong.isError && wrong.content[0].text.includes("`zoom`"));
    await client.close();
  }
}
