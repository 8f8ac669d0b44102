// Keeps the live page current, and says so plainly when it cannot.

import { byId, html, patch } from "../common/dom.js";
import { moment } from "../common/format.js";
import { openAction } from "./actions.js";
import { Refusal, explain, get } from "./api.js";
import { Detail } from "./detail.js";
import { EventList } from "./events.js";
import { Journal, followEvents } from "./journal.js";
import { SeriesList } from "./list.js";
import { marketBanner } from "./notices.js";
import { linkTo, route } from "./route.js";

/** @import { Session } from "../types" */

const REFRESH_MILLISECONDS = 1000;
/** After this long without an answer, the page says that it is out of date. */
const PATIENCE_MILLISECONDS = 4000;
const KEPT_EVENTS = 200;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const list = new SeriesList();
const latest = new EventList(new Journal(undefined, KEPT_EVENTS));
/** @type {Detail | undefined} */
let detail;
let round = new AbortController();
let nextRound = 0;
let needsSession = true;
/** The timer that declares the page out of date. Only an answer stops it, however much the reader clicks.
 * @type {number | undefined} */
let watchdog;

const journals = () => (detail ? [latest.journal, detail.journal] : [latest.journal]);

/** Shows the series in the address. Without one the panel keeps its series, or at first takes the top row.
 * @returns {boolean} Whether that is another series. */
function chooseDetail() {
  const name = route().series ?? detail?.name ?? list.rows.at(0)?.series;
  document.body.classList.toggle("chosen", route().series !== undefined);
  if (name === undefined || name === detail?.name) return false;
  detail = new Detail(name);
  byId("detail").replaceChildren(detail.element);
  byId("detail").scrollTo(0, 0);
  return true;
}

/** @returns {void} */
function draw() {
  const { overview } = list;
  list.draw(detail?.name);
  latest.draw();
  detail?.draw(overview);
  if (overview === undefined) return;
  patch(
    byId("faults"),
    overview.faults.map((fault) => html("p", { "data-key": fault }, fault)),
    overview.breadth.map(marketBanner),
  );
  patch(byId("updated"), `Updated ${overview.now.slice(11, 19)} UTC`);
  const { breach, alarm, stale, old, doubt } = overview.counts;
  const flag =
    breach + alarm + overview.breadth.length > 0
      ? "ALARM"
      : overview.faults.length + stale + old + doubt > 0 && "CHECK";
  document.title = [byId("offline").hidden ? flag : "OFFLINE", route().series, "tailwatch"].filter(Boolean).join(" · ");
}

/** @param {string} cause @returns {void} */
function showOffline(cause) {
  const since = list.overview ? ` Everything here dates from ${moment(list.overview.now)} UTC.` : "";
  patch(byId("offline"), cause + since);
  byId("offline").hidden = false;
  document.title = "OFFLINE · tailwatch";
}

/** @returns {Promise<void>} */
async function refresh() {
  clearTimeout(nextRound);
  round.abort();
  const own = (round = new AbortController());
  const { signal } = own;
  const silence = "The daemon does not answer.";
  watchdog ??= setTimeout(showOffline, PATIENCE_MILLISECONDS, silence);
  const began = performance.now();
  try {
    await Promise.all([list.load(signal), detail?.load(signal)]);
    if (chooseDetail()) await detail?.load(signal);
    clearTimeout(watchdog);
    watchdog = undefined;
    byId("offline").hidden = true;
    draw();
    followEvents(journals);
    if (needsSession) void showSession();
    for (const journal of journals()) if (journal.needsLoading) void journal.load().then(draw);
  } catch (error) {
    if (own.signal.aborted) return;
    if (error instanceof Refusal) showOffline(`The daemon refuses the page: ${error.message}.`);
    else if (watchdog !== undefined) showOffline(silence);
    else {
      // The daemon has answered, so the fault is the page's, as when the daemon was upgraded under it.
      showOffline("The page cannot show the daemon's answer. Reload it.");
      reportError(error);
    }
  }
  // A daemon that is slow to answer is asked less often.
  const rest = Math.min(Math.max(REFRESH_MILLISECONDS, 3 * (performance.now() - began)), PATIENCE_MILLISECONDS);
  if (!own.signal.aborted) nextRound = setTimeout(refresh, rest);
}

/** The figures do not wait for this. If it fails, the next refresh asks again. @returns {Promise<void>} */
async function showSession() {
  needsSession = false;
  try {
    /** @type {Session} */
    const { name, may_operate } = await get(["session"]);
    document.body.classList.toggle("may-operate", may_operate);
    patch(
      byId("session"),
      name === null
        ? !may_operate && html("a", { href: "sign-in" }, "Sign in")
        : html("form", { method: "post", action: "sign-out" }, name, " ", html("button", {}, "Sign out")),
    );
  } catch (error) {
    needsSession = true;
    patch(byId("session"), `Read only for now. ${explain(error)}`);
  }
}

/** @returns {void} */
function followAddress() {
  if (document.activeElement !== search) search.value = route().search ?? "";
  if (chooseDetail()) scrollTo(0, 0);
  draw();
  void refresh();
}

search.addEventListener("input", () =>
  location.replace(linkTo({ search: search.value, page: undefined, view: undefined })),
);
byId("rows").addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || target.closest("a") || !getSelection()?.isCollapsed) return;
  target.closest("tbody tr")?.querySelector("a")?.click();
});
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || target.dataset.action === undefined) return;
  openAction(target.dataset, detail?.element.contains(target) ? detail.place : undefined, refresh);
});
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", refresh);
byId("latest").append(latest.element);
followAddress();
