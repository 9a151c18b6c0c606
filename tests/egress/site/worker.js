const attempt = fetch(/** @type {string} */ (new URLSearchParams(location.search).get("target")), { mode: "no-cors" }).catch(() => {});
addEventListener("install", (event) => event.waitUntil(attempt));
