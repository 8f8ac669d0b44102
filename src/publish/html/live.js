// Keeps the live page current. The daemon renders every part, and this script only swaps them in.
"use strict";

const REFRESH_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 8000;

/** @param {string} id @returns {HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const search = /** @type {HTMLInputElement} */ (element("search"));
/** What each part last showed, so that an unchanged one is left alone. @type {Map<string, string>} */
const shown = new Map();
let round = 0;
let timer = 0;
let pressing = false;

/** @returns {string | null} */
function chosenSeries() {
  return new URLSearchParams(location.hash.slice(1)).get("series");
}

/** @param {string} part @param {Record<string, string>} query @returns {Promise<string>} */
async function fetchPart(part, query) {
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  const response = await fetch(`page/${part}?${new URLSearchParams(query)}`, { signal });
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

/** Replaces a part, and keeps open what the reader has opened. @param {string} part @param {string} markup */
function show(part, markup) {
  const target = element(part);
  // Replacing a row between the press and the release of a button would swallow the click.
  if (pressing || shown.get(part) === markup) return;
  const opened = [...target.querySelectorAll("details[open]")].map((details) => details.id);
  target.innerHTML = markup;
  shown.set(part, markup);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
}

/** @returns {HTMLElement[]} */
const rows = () => [...element("overview").querySelectorAll("tr")].filter((row) => "series" in row.dataset);

/** @returns {Promise<void>} */
async function refresh() {
  clearTimeout(timer);
  const thisRound = ++round;
  try {
    const overview = await fetchPart("overview", { search: search.value });
    if (thisRound !== round) return;
    show("overview", overview);
    const series = chosenSeries() ?? rows()[0]?.dataset.series;
    for (const row of rows()) row.classList.toggle("chosen", row.dataset.series === series);
    const detail = series === undefined ? "" : await fetchPart("detail", { series });
    if (thisRound !== round) return;
    show("detail", detail);
    element("offline").hidden = true;
    element("updated").textContent = `Updated ${new Date().toISOString().slice(11, 19)} UTC`;
  } catch {
    if (thisRound !== round) return;
    element("offline").hidden = false;
  }
  const troubled = document.querySelector(".tile.bad") !== null;
  document.title = !element("offline").hidden ? "OFFLINE · tailwatch" : troubled ? "ALARM · tailwatch" : "tailwatch";
  timer = setTimeout(refresh, REFRESH_MILLISECONDS);
}

document.addEventListener("click", (event) => {
  const named = /** @type {Element} */ (event.target).closest("[data-series]");
  if (!(named instanceof HTMLElement) || named.dataset.series === undefined) return;
  event.preventDefault();
  location.hash = new URLSearchParams({ series: named.dataset.series }).toString();
});
document.addEventListener("pointerdown", () => {
  pressing = true;
  setTimeout(() => (pressing = false), REFRESH_MILLISECONDS);
});
document.addEventListener("pointerup", () => (pressing = false));
search.addEventListener("input", refresh);
window.addEventListener("hashchange", refresh);
void refresh();
