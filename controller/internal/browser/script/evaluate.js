/**
 * Runs an agent's script in the page's own world, where any method may have been replaced, so this calls few.
 * `this` is the element that the agent named, if any.
 * @param {{bodies: string[], truthOnly: boolean, maxSize: number}} options The first body that compiles is run.
 * @returns {Promise<{value?: unknown, syntax?: string, thrown?: string, tooLarge?: boolean}>}
 */
async function (options) {
  "use strict";
  const { bodies, truthOnly, maxSize } = options;
  const AsyncFunction = (async () => {}).constructor;
  let run, syntax;
  for (let i = 0; !run && i < bodies.length; i++) {
    try {
      run = new AsyncFunction("el", bodies[i]);
    } catch (error) {
      syntax = `${error}`;
    }
  }
  if (!run) return { syntax };

  const tooLarge = {};
  const maxDepth = 64;
  let room = maxSize;

  /**
   * Makes plain data of a value, which CDP alone would refuse for a cycle, or flatten to {} for a date or a node.
   * @param {any} value
   * @param {{value: object, parent: any, depth: number}} [parent]
   */
  function plain(value, parent) {
    room -= typeof value === "string" ? value.length + 3 : 8;
    if (room < 0) throw tooLarge;
    if (typeof value === "bigint" || typeof value === "symbol") return value.toString();
    if (typeof value === "function") return undefined;
    if (typeof value === "number" && value - value !== 0) return `${value}`; // JSON would make null of NaN and Infinity.
    if (typeof value !== "object" || value === null) return value === 0 ? 0 : value;

    for (let outer = parent; outer; outer = outer.parent) if (outer.value === value) return "[circular]";
    const here = { value, parent, depth: parent ? parent.depth + 1 : 1 };
    if (here.depth > maxDepth) return "[too deep]";
    if (value.window === value) return "[window]";
    // A value from a frame has that frame's prototypes, so instanceof would not know it.
    const kind = {}.toString.call(value).slice(8, -1);
    if (value instanceof Node || typeof value.cloneNode === "function" && value.nodeName) return plain(value.outerHTML ?? value.nodeValue ?? value.nodeName);
    if (value instanceof Error || kind === "Error" || kind === "DOMException") return plain(`${value}`);
    if (value instanceof Promise) return "[promise]";
    if (value instanceof ArrayBuffer) return plain(new Uint8Array(value), parent);
    if (value instanceof Date && value.toJSON() === null) return `${value}`;
    if (typeof value[Symbol.iterator] === "function" && kind !== "URLSearchParams") {
      const items = [];
      for (const item of value) items[items.length] = plain(item, here) ?? null;
      return items;
    }
    if (typeof value.toJSON === "function") return plain(value.toJSON(), here);
    if (kind === "RegExp" || kind === "URLSearchParams") return plain(`${value}`);
    const fields = { __proto__: null };
    for (const key in value) {
      const field = plain(value[key], here);
      room -= key.length;
      if (field !== undefined) fields[key] = field;
    }
    return fields;
  }

  try {
    let value = await run(this);
    if (typeof value === "function") value = await value(this);
    return { value: truthOnly ? !!value : plain(value) };
  } catch (error) {
    return error === tooLarge ? { tooLarge: true } : { thrown: `${error?.stack ?? error}` };
  }
}
