"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { isatty } = require("node:tty");
const { name, version, peerDependencies } = require("./package.json");

function fail(message) {
  console.error(`${name}: ${message}`);
  process.exit(1);
}

// Returns the path of a command in this system's binary package.
function locate(command) {
  const binaries = `${name}-${process.platform}-${process.arch}`;
  if (!(binaries in peerDependencies)) {
    const systems = Object.keys(peerDependencies).map((other) => other.slice(name.length + 1));
    fail(`this release has no build for ${process.platform}-${process.arch}, only for ${systems.join(", ")}; build it with Go`);
  }
  try {
    if (require(`${binaries}/package.json`).version === version) {
      return require.resolve(`${binaries}/bin/${command}${process.platform === "win32" ? ".exe" : ""}`);
    }
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
  }
  fail(`the package ${binaries} is missing, or is not version ${version}; give npm both ${name}-${version}.tgz and ${binaries}-${version}.tgz`);
}

// Runs a command with this process's arguments and streams, and ends as it does.
module.exports = (command) => {
  const path = locate(command);
  const child = spawn(path, process.argv.slice(2), { stdio: "inherit" });
  // A terminal sends Ctrl-C to the command too, and a second signal would cut its drain short.
  const onTerminal = [0, 1, 2].some(isatty);
  process.on("SIGINT", () => onTerminal || child.kill("SIGINT"));
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(`cannot run ${path}: ${error.code}`));
  child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
};
