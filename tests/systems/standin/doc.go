//go:build linux || windows

// Command standin lets Windows programs under Wine launch a Linux Chromium, since no Windows build of it is at hand.
//
// Its Windows build is installed as chrome.exe. That passes its arguments and its debugging pipe to its Linux build,
// which runs the browser. Each half ends the browser's life when the other does.
package main

// address is where the Linux half listens, in a network that has only loopback.
const address = "127.0.0.1:19000"
