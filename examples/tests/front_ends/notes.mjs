// An MCP server such as a user sets up in an editor.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const server = new McpServer({ name: "notes", version: "1" });
server.registerTool("jot", { description: "Keeps a note." }, () => ({ content: [{ type: "text", text: process.env.NOTE }] }));
serveStdio(() => server);
