// Which control an input went to, for the audit log and for a person who is asked to approve what follows. It rides on
// the answer of a call that the input needs anyway.

const controlAt = (/** @type {Target} */ target) => elementOf({ id: target.id, loose: true });

/** @type {Record<string, (first: any) => any>} */
const CONTROL_OF_CALL = {
  aim: controlAt, beginEdit: controlAt, choose: controlAt, fileInput: controlAt,
  expectKey: () => focused(),
  insertLines: () => focused(),
  expectPointer: ([point]) => {
    const el = point && document.elementFromPoint(point.x, point.y);
    return el?.closest('a, button, input, select, textarea, [role]') || el;
  },
};

/** A role and a name. The name is never what a field holds. @param {string} call @param {any[]} args */
function controlOf(call, args) {
  const el = CONTROL_OF_CALL[call]?.(args[0]);
  if (!el || el === document.body || el === document.documentElement) return undefined;
  const role = roleOf(el);
  const holdsInput = FIELD_ROLES.has(role) || el.isContentEditable || el.childElementCount > 3 || editorAround(el);
  const name = shorten(nameOf(el, role, NAMED_BY_CONTENT.has(role) && !el.isContentEditable || !holdsInput && !el.querySelector('input, textarea, [contenteditable]')), 80);
  return name ? `${role} ${JSON.stringify(name)}` : role;
}
