/** What the parts of the page share. */

const NOTICE_MS = 7000;

/** @param {string} id @returns {any} */
export const element = (id) => document.getElementById(id);

/** Text from a page only ever becomes a text node here. @param {string} tag @param {object} properties @param {...(Node | string)} children @returns {any} */
export function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves an unchanged text alone, which a screen reader would read out again. @param {string} id @param {string} text */
export function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @param {string} [address] */
export function parseAddress(address) {
  try {
    return new URL(address ?? "");
  } catch {
    return undefined;
  }
}

/** @param {string} [address] */
export const siteOf = (address) => parseAddress(address)?.host || "this page";

export const hasTouchScreen = () => matchMedia("(pointer: coarse)").matches;

let noticeTimer = 0;

/** @param {string} text */
export function notify(text) {
  Object.assign(element("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (element("notice").hidden = true), NOTICE_MS);
}
