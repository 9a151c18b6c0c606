// oidc-provider's own sign-in page takes any password, so a check stands before it.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [issuer, redirect, user] = process.argv.slice(2);
const password = readFileSync("password", "utf8");
const serve = new Provider(issuer, {
  clients: [{ client_id: "app", client_secret: "secret", redirect_uris: [redirect] }],
  pkce: { required: () => false },
}).callback();

createServer(async (request, response) => {
  // Its pages would otherwise ask another host for a font.
  response.setHeader("Content-Security-Policy", "style-src 'unsafe-inline'");
  if (request.method === "POST" && request.url.startsWith("/interaction/")) {
    request.body = await text(request);
    const form = new URLSearchParams(request.body);
    if (form.get("prompt") === "login" && (form.get("login") !== user || form.get("password") !== password)) {
      return response.writeHead(401, { "Content-Type": "text/html" }).end("<p>Wrong user name or password.");
    }
  }
  serve(request, response);
}).listen(new URL(issuer).port, new URL(issuer).hostname);
