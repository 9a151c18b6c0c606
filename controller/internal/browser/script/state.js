/**
 * Reads an origin's localStorage and IndexedDB, or replaces them, in an empty page of that origin. The form, with its
 * encoding of what JSON lacks, is that of Playwright's storageState.
 * @param {{origin: string, load?: {localStorage: {name: string, value: string}[], indexedDB?: any[]}, maxChars: number}} order
 * @returns {Promise<string>} JSON. A failure gives only its kind, since its message could quote what is stored.
 */
async function ({ origin: expected, load, maxChars }) {
  const ARRAYS = {
    i8: Int8Array, ui8: Uint8Array, ui8c: Uint8ClampedArray, i16: Int16Array, ui16: Uint16Array, i32: Int32Array, ui32: Uint32Array,
    f32: Float32Array, f64: Float64Array, bi64: BigInt64Array, bui64: BigUint64Array,
  };
  const CONSTANTS = { undefined, null: null, NaN, Infinity, "-Infinity": -Infinity, "-0": -0 };
  const BLOCKED_MS = 3000;
  const fail = (/** @type {string} */ name) => Object.assign(new Error(), { name });
  const toBase64 = (/** @type {Uint8Array} */ bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const fromBase64 = (/** @type {string} */ text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer;
  const done = (/** @type {any} */ request) => new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error ?? fail("AbortError"));
    request.onblocked = () => setTimeout(reject, BLOCKED_MS, fail("a page has its database open"));
  });

  /** @param {any} value @param {{ids: Map<any, number>, plain: boolean}} seen plain is cleared by what JSON would change. */
  function encode(value, seen) {
    const special = (/** @type {any} */ encoded) => ((seen.plain = false), encoded);
    const constant = Object.keys(CONSTANTS).find((name) => Object.is(CONSTANTS[name], value));
    if (constant) return value === null ? { v: constant } : special({ v: constant });
    if (typeof value === "bigint") return special({ bi: String(value) });
    if (typeof value !== "object") return value;
    if (value instanceof Date) return special({ d: value.toJSON() });
    if (value instanceof RegExp) return special({ r: { p: value.source, f: value.flags } });
    if (value instanceof Error) return special({ e: { n: value.name, m: value.message, s: value.stack ?? "" } });
    if (value instanceof ArrayBuffer) return special({ ab: { b: toBase64(new Uint8Array(value)) } });
    const k = Object.keys(ARRAYS).find((name) => value instanceof ARRAYS[name]);
    if (k) return special({ ta: { k, b: toBase64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength)) } });
    if (seen.ids.has(value)) return special({ ref: seen.ids.get(value) });
    seen.ids.set(value, seen.ids.size + 1);
    const tagged = (/** @type {string} */ tag, /** @type {any[]} */ items) => [tag, ...items.map((item) => encode(item, seen))];
    if (Array.isArray(value)) return tagged("a", [...value]);
    if (value instanceof Set) return special(tagged("s", [...value]));
    if (value instanceof Map) return special(tagged("m", [...value].flat()));
    if (Object.getPrototypeOf(value) !== Object.prototype) throw fail("DataCloneError");
    return tagged("o", Object.entries(value).flat());
  }

  /** @param {[string, ...any[]]} tagged @param {any[]} containers Each so far, in the order that a ref counts them. */
  function decodeContainer([tag, ...items], containers) {
    const container = new { a: Array, s: Set, m: Map, o: Object }[tag]();
    containers.push(container);
    const values = items.map((item) => decode(item, containers));
    values.forEach((value, i) => {
      if (tag === "a") container.push(value);
      else if (tag === "s") container.add(value);
      else if (i % 2 && tag === "m") container.set(values[i - 1], value);
      else if (i % 2) Object.defineProperty(container, values[i - 1], { value, enumerable: true });
    });
    return container;
  }

  /** @param {any} value @param {any[]} containers */
  function decode(value, containers) {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return decodeContainer(value, containers);
    if ("ref" in value) return containers[value.ref - 1];
    if ("v" in value) return CONSTANTS[value.v];
    if ("bi" in value) return BigInt(value.bi);
    if ("d" in value) return new Date(value.d);
    if ("r" in value) return new RegExp(value.r.p, value.r.f);
    if ("e" in value) return Object.assign(new Error(value.e.m), { name: value.e.n, stack: value.e.s });
    if ("ab" in value) return fromBase64(value.ab.b);
    if ("ta" in value) return new ARRAYS[value.ta.k](fromBase64(value.ta.b));
    // Older releases of Playwright write these two.
    if ("a" in value) return decodeContainer(["a", ...value.a], containers);
    if ("o" in value) return decodeContainer(["o", ...value.o.flatMap(({ k, v }) => [k, v])], containers);
    throw fail("a value of an unknown kind");
  }

  /** Playwright takes a plain value that is falsy for a missing one. @param {string} name @param {any} value */
  function pack(name, value) {
    const seen = { ids: new Map(), plain: true };
    const encoded = encode(value, seen);
    return seen.plain && value ? { [name]: value } : { [name + "Encoded"]: encoded };
  }
  const unpack = (/** @type {any} */ record, /** @type {string} */ name) => (name in record ? record[name] : decode(record[name + "Encoded"], []));
  const packPath = (/** @type {any} */ path) => (path === null ? {} : Array.isArray(path) ? { keyPathArray: path } : { keyPath: path });

  let skipped = 0;
  let chars = 0;

  /** @param {IDBObjectStore} store */
  async function readStore(store) {
    const indexes = Array.from(store.indexNames, (name) => store.index(name))
      .map(({ name, keyPath, multiEntry, unique }) => ({ name, multiEntry, unique, ...packPath(keyPath) }));
    const records = [];
    const reading = store.openCursor();
    for (let cursor; chars <= maxChars && (cursor = await done(reading)); cursor.continue()) {
      try {
        records.push({ ...(store.keyPath === null && pack("key", cursor.key)), ...pack("value", cursor.value) });
        chars += JSON.stringify(records.at(-1)).length;
      } catch {
        skipped++;
      }
    }
    return { name: store.name, autoIncrement: store.autoIncrement, ...packPath(store.keyPath), indexes, records };
  }

  async function save() {
    const databases = [];
    for (const { name } of await indexedDB.databases()) {
      const database = await done(indexedDB.open(name));
      const stores = [];
      for (const store of database.objectStoreNames) stores.push(await readStore(database.transaction(store).objectStore(store)));
      database.close();
      databases.push({ name, version: database.version, stores });
    }
    if (chars > maxChars) return { tooLarge: true };
    const names = Array.from({ length: localStorage.length }, (_, i) => localStorage.key(i)).sort();
    return { origin, skipped, indexedDB: databases, localStorage: names.map((name) => ({ name, value: localStorage.getItem(name) })) };
  }

  /** @param {IDBTransaction} transaction @param {any[]} stores */
  function fill(transaction, stores) {
    for (const { name, records } of stores) {
      const store = transaction.objectStore(name);
      store.clear();
      for (const record of records ?? []) store.put(unpack(record, "value"), unpack(record, "key"));
    }
  }

  /** A database that has the same version and stores is refilled, which works while a page has it open. */
  async function loadDatabase({ name, version, stores }) {
    if ((await indexedDB.databases()).some((present) => present.name === name && present.version === version)) {
      const database = await done(indexedDB.open(name));
      const fits = stores.length > 0 && stores.every((store) => database.objectStoreNames.contains(store.name));
      const transaction = fits && database.transaction(database.objectStoreNames, "readwrite");
      database.close();
      if (transaction) return fill(transaction, stores), done(transaction);
    }
    await done(indexedDB.deleteDatabase(name));
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const store of stores) {
        const created = opening.result.createObjectStore(store.name, { autoIncrement: store.autoIncrement, keyPath: store.keyPathArray ?? store.keyPath });
        for (const index of store.indexes ?? []) created.createIndex(index.name, index.keyPathArray ?? index.keyPath, index);
      }
      fill(opening.transaction, stores);
    };
    (await done(opening)).close();
  }

  try {
    if (origin !== expected) throw fail("the browser opens no page there");
    if (!load) return JSON.stringify(await save());
    for (const database of load.indexedDB ?? []) await loadDatabase(database);
    localStorage.clear();
    for (const { name, value } of load.localStorage) localStorage.setItem(name, value);
    return "{}";
  } catch (error) {
    return JSON.stringify({ failure: error.name });
  }
}
