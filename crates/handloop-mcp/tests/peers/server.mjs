// A server on the official TypeScript SDK.
import { setTimeout } from "node:timers/promises";

import { McpServer, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (words) => ({ content: [{ type: "text", text: words }] });

function book({ mcpReq: { inputResponses } }) {
  if (!inputResponses?.party) {
    const party = inputRequired.elicit({ message: "For how many?", requestedSchema: z.object({ guests: z.int() }) });
    return inputRequired({ inputRequests: { party } });
  }
  const party = acceptedContent(inputResponses, "party");
  return text(party ? `Booked for ${party.guests}.` : "Not booked.");
}

async function count({ mcpReq }) {
  const params = { progressToken: mcpReq._meta.progressToken, progress: 1, total: 2 };
  await mcpReq.notify({ method: "notifications/progress", params });
  await setTimeout(300);
  return text("Counted.");
}

serveStdio(() => {
  const server = new McpServer({ name: "peer", version: "1" }, { instructions: "Book early." });
  server.registerTool("book", {}, book);
  server.registerTool("count", {}, count);
  server.registerTool("grow", {}, () => {
    server.registerTool("grown", {}, () => text("Here."));
    return text("Grown.");
  });
  server.registerResource("menu", "note://menu", {}, (uri) => ({ contents: [{ uri: uri.href, text: "Soup." }] }));
  server.registerPrompt("greet", { argsSchema: z.object({ who: z.string() }) }, ({ who }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${who}.` } }],
  }));
  return server;
});
