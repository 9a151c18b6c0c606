// Package entrypoint is the first process of a sandbox, on Linux. It starts the
// display and Chromium, serves the CDP relay, VNC and the admin API, reaps
// orphans, and ends everything in order.
//
// Its environment configures it: docs/container.md lists the variables.
package entrypoint
