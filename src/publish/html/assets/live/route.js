// What the reader has chosen to see. It is all in the address, so any view can be copied, bookmarked and gone back to.

import { html } from "../common/dom.js";
import { queryText } from "./api.js";

/** @typedef {"series" | "level" | "to" | "status" | "search" | "sort" | "order" | "page" | "view"} Choice */
/** @typedef {Partial<Record<Choice, string | number | undefined>>} Changes */

/** @returns {Partial<Record<Choice, string>>} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Changes} changes @returns {string} */
export const linkTo = (changes) => `#${queryText({ ...route(), ...changes })}`;

/** @param {string} series @returns {HTMLElement} */
export function seriesLink(series) {
  return html("a.name", { href: linkTo({ series, level: undefined, to: undefined }) }, series);
}
