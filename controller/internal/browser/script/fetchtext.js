/**
 * Fetches a script or its source map as the page could, and so under all of the tab's rules.
 * @param {string} url
 * @param {RequestCache} cache
 * @param {number} maxBytes
 * @param {number} timeoutMs
 * @returns {Promise<string>} empty if there is none
 */
async (url, cache, maxBytes, timeoutMs) => {
  try {
    const response = await fetch(url, {cache, signal: AbortSignal.timeout(timeoutMs)});
    const reader = response.body.getReader(), decoder = new TextDecoder();
    let text = '', size = 0;
    for (let part; response.ok && !(part = await reader.read()).done;) {
      if ((size += part.value.length) > maxBytes) break;
      text += decoder.decode(part.value, {stream: true});
    }
    await reader.cancel();
    return size > maxBytes ? '' : text;
  } catch {
    return '';
  }
}
