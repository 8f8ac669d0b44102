// A list of events. One that is cut keeps breaks and breaches before the rest, and says what it left out.

import { html, patch } from "../common/dom.js";
import { count, figure, moment, significant } from "../common/format.js";
import { address } from "./api.js";
import { holder } from "./hold.js";
import { isMajor } from "./journal.js";
import { seriesLink } from "./route.js";
import { badge } from "./status.js";

/** @import { Evidence, JournalEvent, TimedLoss, Unit } from "../types" */
/** @import { Journal } from "./journal.js" */

const FIRST_SHOWN = 12;
/** The tone and the name of each kind. Any other is a note. @type {Record<string, [string, string] | undefined>} */
const LABELS = {
  es_break: ["bad", "ES break"],
  es_fall: ["good", "ES fall"],
  limit_breach: ["bad", "Over limit"],
  breadth: ["bad", "Market"],
  limit_warning: ["warn", "Near limit"],
  tail_shock: ["warn", "Shock"],
  forecast_backtest_red: ["warn", "Backtest"],
  warning: ["warn", "Data"],
  series_stale: ["blind", "Stale"],
  daemon_fault: ["blind", "Fault"],
  es_break_cleared: ["quiet", "Ended"],
  limit_cleared: ["quiet", "Ended"],
  breadth_cleared: ["quiet", "Ended"],
  daemon_fault_cleared: ["quiet", "Ended"],
  event_withdrawn: ["quiet", "Withdrawn"],
  positions_changed: ["quiet", "Trade"],
  record_corrected: ["quiet", "Corrected"],
};

/** @param {JournalEvent} event @returns {[string, string]} */
const label = (event) => LABELS[event.direction === "down" ? "es_fall" : event.event] ?? ["quiet", "Note"];

/** @param {string} title @param {TimedLoss[]} losses @param {Unit} unit @returns {HTMLElement} */
export function worstLosses(title, losses, unit) {
  return html(
    "p.worst",
    {},
    `${title}: `,
    losses.map(({ time, loss }, index) => [
      index > 0 && ", ",
      html("span", { "data-key": time }, html("b", {}, figure(loss, unit)), ` (${moment(time)})`),
    ]),
  );
}

/** @param {Evidence} evidence @returns {HTMLElement} */
export function reasoning({ change_time, statistic, threshold }) {
  const reached = `The evidence reached ${significant(statistic, 3)}, against a threshold of ${significant(threshold, 3)}.`;
  return html("p", {}, `The change most likely began at ${moment(change_time)} UTC. ${reached}`);
}

/** @param {JournalEvent} event @param {boolean} isNamed @returns {HTMLElement} */
function item(event, isNamed) {
  const name = isNamed && event.series !== "*" && [seriesLink(event.series), " "];
  const unit = event.settings.kind === "price" && event.settings.returns !== "difference" ? "percent" : "amount";
  const evidence = event.direction === "up" && /** @type {JournalEvent & Evidence} */ (event);
  return html(
    "li",
    { "data-key": event.id },
    badge(...label(event)),
    html("time", {}, moment(event.time)),
    html(
      "div",
      {},
      name,
      event.message,
      event.actor && html("small", {}, ` by ${event.actor}`, event.reason && `: ${event.reason}`),
      evidence &&
        html(
          "details",
          {},
          html("summary", {}, "Evidence"),
          reasoning(evidence),
          worstLosses("Worst losses from the change to the break", evidence.worst_losses, unit),
        ),
    ),
  );
}

/** The newest third of the places go to any kind, and the rest to the major events first.
 * @param {JournalEvent[]} events @param {number} places @returns {JournalEvent[]} */
function cut(events, places) {
  const wanted = new Set([...events.slice(0, places / 3), ...events.filter(isMajor), ...events]);
  const kept = new Set([...wanted].slice(0, places));
  return events.filter((event) => kept.has(event));
}

/** @param {JournalEvent[]} events @returns {string} */
function tally(events) {
  const names = events.map((event) => label(event)[1]);
  return [...new Set(names)]
    .map((name) => `${name} × ${count(names.filter((other) => other === name).length)}`)
    .join(", ");
}

export class EventList {
  #places = FIRST_SHOWN;
  /** @type {JournalEvent[]} */
  #shown = [];
  #isHeld;

  /** @param {Journal} journal */
  constructor(journal) {
    this.journal = journal;
    this.element = html("section.events");
    this.#isHeld = holder(this.element);
    this.element.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      this.#places *= 5;
      this.#shown = [];
      this.draw();
    });
  }

  /** @returns {void} */
  draw() {
    const { series, failure, isCut, isLoaded } = this.journal;
    const events = this.journal.events();
    if (this.#shown.length === 0 || !this.#isHeld()) this.#shown = cut(events, this.#places);
    const shown = new Set(this.#shown.map((event) => event.id));
    const left = events.filter((event) => !shown.has(event.id));
    const all = html("a", { href: address(["events"], { series, order: "newest" }) }, "the journal");
    patch(
      this.element,
      html("h3", {}, series === undefined ? "Latest events" : "Events", html("small", {}, "newest first, in UTC")),
      html(
        "ul",
        {},
        this.#shown.map((event) => item(event, series === undefined)),
      ),
      html(
        "p.muted",
        {},
        failure
          ? `The events could not be loaded. ${failure} `
          : events.length === 0 && (isLoaded ? "None yet." : "Loading…"),
        left.length > 0 && [`Not shown: ${tally(left)}. `, html("button", { type: "button" }, "Show more"), " "],
        isCut && ["Older events are in ", all, "."],
      ),
    );
  }
}
