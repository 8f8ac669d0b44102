// Keeps a list in its order while someone reads it or aims at it.

import { isInUse } from "../common/dom.js";

/** A mouse left lying on a wall display must not freeze it. */
const HOLD_MILLISECONDS = 20_000;

/** @param {HTMLElement} list @returns {() => boolean} Whether the list is held now. */
export function holder(list) {
  let touched = -Infinity;
  for (const kind of ["pointermove", "pointerdown", "keydown", "focusin", "wheel"]) {
    list.addEventListener(kind, () => (touched = performance.now()), { passive: true });
  }
  return () => performance.now() - touched < HOLD_MILLISECONDS && (list.matches(":hover") || isInUse(list));
}
