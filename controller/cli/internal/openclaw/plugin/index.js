// Connects OpenClaw's tool, hooks, command and gateway method to `sandbox-browser openclaw bridge`, which makes every decision.
/** @import { Api, Bridge, CallContext, Definition, Message, Shared, ToolContext, Turn } from "./types.js" */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

const maxReplyBytes = 64 << 20;
const maxApprovals = 1000;
const definitionsLifeMs = 60_000;

/** @type {Definition} */
const wholeDefinition = JSON.parse(readFileSync(new URL("definition.json", import.meta.url), "utf8"));

/** OpenClaw loads a plugin several times, and a hook of one load must see what the tool of another has left. @type {Shared} */
const shared = (/** @type {Record<symbol, Shared>} */ (globalThis)[Symbol.for("sandbox-browser.1")] ??= {
  definitions: {},
  refreshAt: Infinity,
  approvals: new Map(),
  unfinished: new Map(),
});

/** @param {Api} api */
const commandOf = (api) => String(api.pluginConfig?.command);

/**
 * Runs one operation. Aborting ends its process, which cancels the action.
 * @template {keyof Bridge} Op
 * @param {Api} api
 * @param {Op} op
 * @param {Bridge[Op]["takes"]} fields
 * @param {AbortSignal} [signal]
 * @returns {Promise<Bridge[Op]["gives"]>}
 */
async function bridge(api, op, fields, signal) {
  /** @type {string} */
  const reply = await new Promise((resolve, reject) => {
    const options = { signal, maxBuffer: maxReplyBytes, windowsHide: true };
    const child = execFile(commandOf(api), ["openclaw", "bridge"], options, (error, stdout, stderr) => {
      if (error) return reject(signal?.aborted ? error : new Error(stderr.trim() || `${error.message}; run: sandbox-browser openclaw install`));
      if (stderr) api.logger.warn(stderr.trim());
      resolve(stdout);
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify({ op, ...fields })); // The callback reports a process that left early.
  });
  return JSON.parse(reply);
}

/**
 * Runs work that OpenClaw does not wait for, and has the session's next call wait for it instead.
 * @param {Api} api
 * @param {string} session
 * @param {() => Promise<unknown>} work
 */
async function beforeNextCall(api, session, work) {
  const done = Promise.resolve(shared.unfinished.get(session))
    .then(work)
    .catch((error) => api.logger.warn(String(error)));
  shared.unfinished.set(session, done);
  await done;
  if (shared.unfinished.get(session) === done) shared.unfinished.delete(session);
}

/**
 * Goes straight to the channel, so that a link enters no transcript.
 * @param {Api} api
 * @param {Message | undefined} message
 */
async function send(api, message) {
  if (!message) return;
  const { channel, ...fields } = message;
  const adapter = await api.runtime.channel.outbound.loadAdapter(channel);
  if (!adapter?.sendText) throw new Error(`the channel ${channel} is not running`);
  await adapter.sendText({ cfg: api.runtime.config.current(), ...fields });
}

/**
 * @param {Api} api
 * @param {ToolContext} context
 * @returns {Turn}
 */
function turnOf(api, context) {
  const config = api.runtime.config.current();
  return {
    session: context.sessionKey ?? "",
    agent: context.agentId ?? "",
    mainKey: config.session?.mainKey,
    sandboxed: context.sandboxed === true,
    allowHostControl: context.browser?.allowHostControl,
    workspace: context.workspaceDir,
    agentWorkspace: context.agentId && api.runtime.agent.resolveAgentWorkspaceDir(config, context.agentId),
    channel: context.messageChannel ?? context.deliveryContext?.channel,
    account: context.deliveryContext?.accountId,
    to: context.deliveryContext?.to,
    sender: context.requesterSenderId,
    senderIsOwner: context.senderIsOwner === true,
    owners: config.commands?.ownerAllowFrom?.map(String),
  };
}

/**
 * @param {Api} api
 * @param {"start" | "definitions"} op
 */
async function fetchDefinitions(api, op) {
  shared.refreshAt = Date.now() + definitionsLifeMs;
  shared.definitions = await bridge(api, op, { agents: Object.keys(api.runtime.config.current().agents?.entries ?? {}) });
}

/**
 * @param {Api} api
 * @param {ToolContext} context
 */
function createTool(api, context) {
  // Such a run may use one tab of the bundled plugin's, and must not get a whole browser in its place.
  if (context.toolBindings?.browser) return null;
  // OpenClaw cannot wait for a definition, so a change of settings shows in a later turn. It is enforced at once.
  if (Date.now() > shared.refreshAt) fetchDefinitions(api, "definitions").catch((error) => api.logger.warn(String(error)));
  const definition = shared.definitions[context.agentId ?? ""]?.[context.sandboxed ? "sandboxed" : "plain"] ?? wholeDefinition;
  return {
    name: "browser",
    label: "Browser",
    description: definition.description,
    parameters: definition.inputSchema,
    catalogMode: /** @type {const} */ ("direct-only"), // Behind Tool Search, a screenshot would arrive as text.
    resultContentSource: /** @type {const} */ ("network"),
    /** @type {(id: string, args: unknown, signal?: AbortSignal) => Promise<{content: Bridge["call"]["gives"]["content"], details: object}>} */
    async execute(_id, args, signal) {
      const turn = turnOf(api, context);
      await shared.unfinished.get(turn.session);
      const { content, ok, reached, message, held, buttons } = await bridge(api, "call", { turn, args }, signal);
      try {
        await send(api, message);
        for (const id of held ?? []) {
          if (shared.approvals.has(id)) continue;
          if (!buttons) await send(api, (await bridge(api, "answer", { turn, id, decision: "unavailable" }, signal)).message);
          shared.approvals.set(id, buttons ? turn : null);
          if (shared.approvals.size > maxApprovals) shared.approvals.delete(shared.approvals.keys().next().value ?? "");
        }
      } catch (error) {
        api.logger.warn(`could not write to the owner: ${error}`); // It may quote the link, which the model must not get.
        throw new Error("The action ran, but the message to the owner could not be sent. Tell the person; the gateway's log has the cause.");
      }
      return { content, details: { ok, plugin: "sandbox-browser", servedBy: reached ? commandOf(api) : undefined, media: { outbound: false } } };
    },
  };
}

/**
 * OpenClaw shows its buttons only ahead of a tool call, so a held write is put to the owner at their session's next one.
 * @param {Api} api
 * @param {CallContext} context
 */
async function askForApproval(api, { sessionKey, requester, abortSignal }) {
  for (const [id, turn] of shared.approvals) {
    if (!turn || turn.session !== sessionKey || turn.sender !== requester?.senderId || requester?.senderIsOwner === false) continue;
    await shared.unfinished.get(turn.session);
    shared.approvals.set(id, null);
    const { question, message } = await bridge(api, "question", { turn, id }, abortSignal);
    if (!question) continue;
    await send(api, message);
    /** @param {string} resolution */
    const onResolution = (resolution) => {
      const decision = resolution !== "cancelled" ? resolution : abortSignal?.aborted ? "deny" : "unavailable";
      return beforeNextCall(api, turn.session, async () => send(api, (await bridge(api, "answer", { turn, id, decision })).message));
    };
    return { requireApproval: { ...question, onResolution } };
  }
}

/**
 * @param {Api} api
 * @param {string | undefined} session
 */
async function endSession(api, session) {
  if (session) await beforeNextCall(api, session, () => bridge(api, "end", { turn: { session } }));
}

/** @param {Api} api */
async function runCommand(api) {
  const child = spawn(commandOf(api), process.argv.slice(process.argv.indexOf("browser", 2) + 1), { stdio: "inherit" });
  const [status] = await once(child, "exit");
  process.exitCode = status ?? 1;
}

export default {
  id: "sandbox-browser",
  /** @param {Api} api */
  register(api) {
    api.registerCli(
      ({ program }) => {
        program.command("browser").helpOption(false).allowUnknownOption().argument("[arguments...]").action(() => runCommand(api));
      },
      { descriptors: [{ name: "browser", description: "Drive the browser, through sandbox-browser", hasSubcommands: true }] },
    );
    if (api.registrationMode === "cli-metadata") return;

    api.registerTool((context) => createTool(api, context), { name: "browser" });
    api.on("before_tool_call", (_event, context) => askForApproval(api, context), { matcher: ["browser"] });
    api.on("session_end", async ({ sessionKey, reason = "" }) => {
      if (!["compaction", "shutdown", "restart"].includes(reason)) await endSession(api, sessionKey); // Those sessions go on.
    });
    api.on("subagent_ended", ({ targetSessionKey }) => endSession(api, targetSessionKey));
    api.on("cron_changed", async ({ action, sessionTarget, sessionKey }) => {
      if (action === "finished" && sessionTarget === "isolated") await endSession(api, sessionKey);
    });
    api.registerGatewayMethod(
      "browser.request",
      async ({ params, respond, signal, client }) => {
        const signals = [signal, client?.connectionSignal].filter((each) => each !== undefined);
        const { body, error } = await bridge(api, "request", { request: params }, AbortSignal.any(signals));
        respond(!error, body, error);
      },
      { scope: "operator.admin" },
    );
    api.registerService({
      id: "sandbox-browser",
      start: () => fetchDefinitions(api, "start"),
      async stop() {
        shared.refreshAt = Infinity;
        await bridge(api, "stop", {});
      },
    });
  },
};
