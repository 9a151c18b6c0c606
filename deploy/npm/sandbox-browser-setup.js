#!/usr/bin/env node
require("./launch.js")("sandbox-browser-setup");
