// Knows only an MCP server's URL. The official TypeScript SDK finds the issuer, registers and gets a token.
// It prints the page to consent on, and then the tools. Usage: client.js URL
import { once } from "node:events";
import { createServer } from "node:http";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const redirects = createServer().listen(0, "127.0.0.1");
await once(redirects, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (redirects.address());
const redirectUrl = `http://127.0.0.1:${port}/callback`;

const kept = new Map();
/** @type {import("@modelcontextprotocol/sdk/client/auth.js").OAuthClientProvider} */
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.get("client"),
  saveClientInformation: (client) => void kept.set("client", client),
  tokens: () => kept.get("tokens"),
  saveTokens: (tokens) => void kept.set("tokens", tokens),
  codeVerifier: () => kept.get("verifier"),
  saveCodeVerifier: (verifier) => void kept.set("verifier", verifier),
  redirectToAuthorization: (page) => console.error(`consent at ${page}`),
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2] ?? ""), { authProvider });
const client = new Client({ name: "regate-tests", version: "1" });

const redirected = once(redirects, "request");
const first = transport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
const [request, response] = await redirected;
response.setHeader("Connection", "close").end();
redirects.close();
await first.finishAuth(new URL(request.url, redirectUrl).searchParams.get("code") ?? "");

await client.connect(transport());
console.log(JSON.stringify(await client.listTools()));
await client.close();
