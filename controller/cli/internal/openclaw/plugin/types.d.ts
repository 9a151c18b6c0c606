// What the plugin uses of OpenClaw's API, and the messages of the bridge. `make test-openclaw` checks the first against a release.

export interface Config {
  session?: { mainKey?: string };
  commands?: { ownerAllowFrom?: readonly (string | number)[] };
  agents?: { entries?: object };
}

export interface ToolContext {
  sessionKey?: string;
  agentId?: string;
  sandboxed?: boolean;
  browser?: { allowHostControl?: boolean };
  workspaceDir?: string;
  toolBindings?: Readonly<Record<string, unknown>>;
  messageChannel?: string;
  deliveryContext?: { channel?: string; accountId?: string; to?: string };
  requesterSenderId?: string;
  senderIsOwner?: boolean;
}

export interface CallContext {
  sessionKey?: string;
  requester?: { senderId?: string; senderIsOwner?: boolean };
  abortSignal?: AbortSignal;
}

export interface Hooks {
  before_tool_call(event: object, context: CallContext): Promise<{ requireApproval: Question } | undefined>;
  session_end(event: { sessionKey?: string; reason?: string }): Promise<void>;
  subagent_ended(event: { targetSessionKey: string }): Promise<void>;
  cron_changed(event: { action: string; sessionTarget?: string; sessionKey?: string }): Promise<void>;
}

export interface GatewayCall {
  params: object;
  signal?: AbortSignal;
  client: { connectionSignal?: AbortSignal } | null;
  respond(ok: boolean, payload?: unknown, error?: GatewayError): void;
}

interface Command {
  command(name: string): Command;
  helpOption(offered: boolean): Command;
  allowUnknownOption(): Command;
  argument(name: string): Command;
  action(run: () => Promise<void>): Command;
}

export interface Api {
  registrationMode: string;
  pluginConfig?: Record<string, unknown>;
  logger: { warn(message: string): void };
  runtime: {
    config: { current(): Config };
    agent: { resolveAgentWorkspaceDir(config: object, agent: string): string };
    channel: { outbound: { loadAdapter(channel: string): Promise<{ sendText?(fields: { cfg: object } & Omit<Message, "channel">): Promise<unknown> } | undefined> } };
  };
  registerCli(register: (context: { program: Command }) => void, options: { descriptors: { name: string; description: string; hasSubcommands: boolean }[] }): void;
  registerTool(create: (context: ToolContext) => object | null, options: { name: string }): void;
  registerGatewayMethod(name: string, serve: (call: GatewayCall) => Promise<void>, options: { scope: "operator.admin" }): void;
  registerService(service: { id: string; start(): Promise<void>; stop(): Promise<void> }): void;
  on<Name extends keyof Hooks>(name: Name, handler: Hooks[Name], options?: { matcher: [string] }): void;
}

export interface Turn {
  session: string;
  agent?: string;
  mainKey?: string;
  sandboxed?: boolean;
  allowHostControl?: boolean;
  workspace?: string;
  agentWorkspace?: string;
  channel?: string;
  account?: string;
  to?: string;
  sender?: string;
  senderIsOwner?: boolean;
  owners?: string[];
}

export interface Message {
  channel: string;
  accountId?: string;
  to: string;
  text: string;
}

export interface Definition {
  description: string;
  inputSchema: object;
}

type Definitions = Record<string, { plain: Definition; sandboxed: Definition } | undefined>;
type Content = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };
type Question = { title: string; description: string; timeoutMs: number };
type GatewayError = { code: string; message: string; details?: unknown };

export interface Bridge {
  start: { takes: { agents: string[] }; gives: Definitions };
  definitions: { takes: { agents: string[] }; gives: Definitions };
  stop: { takes: {}; gives: {} };
  call: {
    takes: { turn: Turn; args: unknown };
    gives: { content: Content[]; ok: boolean; reached: boolean; message?: Message; held?: string[]; buttons: boolean };
  };
  question: { takes: { turn: Turn; id: string }; gives: { question?: Question; message?: Message } };
  answer: { takes: { turn: Turn; id: string; decision: string }; gives: { message?: Message } };
  end: { takes: { turn: Turn }; gives: {} };
  request: { takes: { request: object }; gives: { body?: unknown; error?: GatewayError } };
}

export interface Shared {
  definitions: Definitions;
  /** When to fetch the definitions again. Never, outside a running gateway. */
  refreshAt: number;
  /** The held writes that have been seen, each with its turn until the owner has been asked. */
  approvals: Map<string, Turn | null>;
  /** By session. */
  unfinished: Map<string, Promise<unknown>>;
}
