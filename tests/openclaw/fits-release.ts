// Fails to compile if a release of OpenClaw lacks what the plugin's own types say of it. `make test-openclaw` copies it beside one.
import type { OpenClawPluginApi, OpenClawPluginToolContext } from "openclaw/plugin-sdk/plugin-entry";
import type { Api, Config, Hooks, ToolContext } from "./types.js";

declare const api: OpenClawPluginApi;
declare const context: OpenClawPluginToolContext;
declare const hooks: Hooks;

type Read = Pick<Api, "registrationMode" | "pluginConfig" | "logger" | "runtime" | "registerCli" | "registerGatewayMethod" | "registerService">;
api satisfies Read;
context satisfies ToolContext;
// An optional field that has been renamed would pass the checks above.
null as unknown as keyof ToolContext satisfies keyof OpenClawPluginToolContext;
null as unknown as keyof Config satisfies keyof OpenClawPluginApi["config"];
api.on("before_tool_call", hooks.before_tool_call, { matcher: ["browser"] });
api.on("session_end", hooks.session_end);
api.on("subagent_ended", hooks.subagent_ended);
api.on("cron_changed", hooks.cron_changed);
