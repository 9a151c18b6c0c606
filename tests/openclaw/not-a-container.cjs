// Some virtual machines carry this marker, which makes OpenClaw look for a container of its own.
const fs = require("node:fs");
const { existsSync } = fs;
fs.existsSync = (file) => file !== "/.dockerenv" && existsSync(file);
