/**
 * Lists the members of a logged object, each written to a small depth. It calls no getter.
 * @this {object}
 * @param {number} room the characters after which it stops
 * @returns {{members: {name: string, text: string}[], more: boolean}}
 */
function (room) {
  const maxDepth = 4, maxMembers = 30, maxString = 8192;
  const isList = value => Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value) && 'length' in value;
  const kindOf = value => Object.getPrototypeOf(value)?.constructor?.name || 'Object';

  /** @returns {Iterable<[string, PropertyDescriptor | undefined]>} */
  function* entriesOf(value, path) {
    if (value instanceof Map) for (const [key, inner] of value) yield [typeof key === 'string' ? key : write(key, path), {value: inner}];
    else if (value instanceof Set) for (const inner of value) yield ['', {value: inner}];
    else if (isList(value)) for (let i = 0; i < value.length; i++) yield [String(i), Object.getOwnPropertyDescriptor(value, i)];
    else for (const key of Object.keys(value)) yield [key, Object.getOwnPropertyDescriptor(value, key)];
  }

  function list(value, path) {
    const members = [];
    for (const [name, property] of entriesOf(value, path)) {
      if (members.length === maxMembers || room < 0) return {members, more: true};
      room -= name.length + 4;
      members.push({name: name.slice(0, maxString), text: property?.get ? '(getter)' : write(property?.value, path)});
    }
    return {members, more: false};
  }

  function write(value, path) {
    const spend = text => {
      room -= text.length;
      return text.slice(0, maxString);
    };
    if (typeof value === 'string') return spend(`'${value}'`);
    if (typeof value === 'function') return spend(`function ${value.name}`.trim());
    if (typeof value === 'bigint') return spend(`${value}n`);
    if (value === null || typeof value !== 'object') return spend(String(value));
    if (path.includes(value)) return '(circular)';
    if (value instanceof Date) return spend(value.toJSON() ?? 'Invalid Date');
    if (value instanceof Error || value instanceof RegExp || value instanceof URL) return spend(String(value));
    if (value === globalThis || globalThis.Node && value instanceof Node) return kindOf(value);
    const kind = kindOf(value);
    if (path.length === maxDepth) return Array.isArray(value) ? `Array(${value.length})` : kind;
    const {members, more} = list(value, [...path, value]);
    const texts = members.map(({name, text}) => isList(value) ? text : `${name}: ${text}`).concat(more ? '…' : []).join(', ');
    return (kind === 'Object' || kind === 'Array' ? '' : `${kind} `) + (isList(value) ? `[${texts}]` : `{${texts}}`);
  }

  return list(this, [this]);
}
