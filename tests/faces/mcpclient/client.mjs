// Drives the browser tool with the official TypeScript client, and exits 1 if it misbehaves.
// usage: node client.mjs SITE stdio COMMAND... | TOKEN=... node client.mjs SITE http URL
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [site, kind, where, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "0" });
await client.connect(
  kind === "stdio"
    ? new StdioClientTransport({ command: where, args, env: process.env })
    : new StreamableHTTPClientTransport(new URL(where), { requestInit: { headers: { authorization: `Bearer ${process.env.TOKEN}` } } }),
);

/** @param {Record<string, unknown>} fields @param {AbortSignal} [signal] */
const call = (fields, signal) => client.callTool({ name: "browser", arguments: fields }, undefined, { signal, timeout: 170_000 });

/** @param {Record<string, unknown>} fields */
async function succeed(fields) {
  const result = await call(fields);
  assert.ok(!result.isError, result.content[0].text);
  return result.content;
}

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["browser"]);

await succeed({ action: "open", targetUrl: site });
const [{ text: snapshot }] = await succeed({ action: "snapshot" });
const ref = snapshot.match(/textbox "Title".*?\[ref=(\w+)\]/)[1];
const [, picture] = await succeed({ action: "screenshot", type: "jpeg" });
assert.equal(picture.mimeType, "image/jpeg");
assert.equal(Buffer.from(picture.data, "base64").readUInt16BE(), 0xffd8);

const refused = await call({ action: "act", kind: "click", ref, button: "top" });
assert.ok(refused.isError);
assert.match(refused.content[0].text, /button must be one of/);

// The page reports that the wait has begun. The tab is then busy for two minutes, unless the cancellation arrives.
const cancellation = new AbortController();
const waiting = call({ action: "act", kind: "wait", fn: `() => { window.told ??= fetch("/note?waiting=${kind}"); return false }`, timeoutMs: 120_000 }, cancellation.signal);
await fetch(`${site}/until?waiting=${kind}`);
cancellation.abort();
await assert.rejects(waiting);

await succeed({ action: "act", request: JSON.stringify({ kind: "type", ref: `@${ref}`, text: `typescript over ${kind}`, submit: true }) });
await client.close();
