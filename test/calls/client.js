// Lists and calls tools with the official TypeScript SDK, and prints what it got as JSON.
// Usage: client.js QUESTIONS_JSON [REGATE_BINARY]. With a binary it speaks stdio, and without one HTTP.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [questions = "{}", binary] = process.argv.slice(2);
const { REGATE_URL = "", REGATE_TOKEN = "" } = process.env;

const client = new Client({ name: "regate-tests", version: "1" });
await client.connect(
  binary
    ? new StdioClientTransport({ command: binary, args: ["mcp"], env: { REGATE_URL, REGATE_TOKEN } })
    : new StreamableHTTPClientTransport(new URL("/mcp", REGATE_URL), {
        requestInit: { headers: { Authorization: `Bearer ${REGATE_TOKEN}` } },
      }),
);

const { tools } = await client.listTools();
/** @type {Record<string, unknown>} */
const results = {};
for (const [name, given] of Object.entries(JSON.parse(questions))) {
  results[name] = await client.callTool({ name, arguments: given });
}
await client.close();
console.log(JSON.stringify({ tools, results }));
