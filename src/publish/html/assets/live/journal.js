// The latest events of one series, or of all, kept current from the event stream.

import { address, call, explain } from "./api.js";

/** @import { JournalEvent } from "../types" */

/** These are asked for apart, and kept apart, so that a flood of shocks cannot push them out. */
const MAJOR_KINDS = ["es_break", "limit_breach", "breadth"];

/** @param {JournalEvent} event @returns {boolean} */
export const isMajor = (event) => MAJOR_KINDS.includes(event.event);

export class Journal {
  /** Newest first. @type {JournalEvent[]} */
  #events = [];
  /** Whether the daemon has older events than these. */
  isCut = false;
  isLoaded = false;
  /** Whether it may lack events that came while the stream was closed. */
  needsLoading = true;
  /** Why the events could not be loaded. */
  failure = "";
  #isLoading = false;

  /** @param {string | undefined} series @param {number} most How many it keeps of the major events, and of the others. */
  constructor(series, most) {
    this.series = series;
    this.most = most;
  }

  /** @returns {Promise<void>} */
  async load() {
    if (this.#isLoading) return;
    [this.#isLoading, this.needsLoading] = [true, false];
    const before = new Set(this.#events);
    try {
      const [latest, major] = [await this.#fetch(undefined), await this.#fetch(MAJOR_KINDS.join())];
      this.#events = [...this.#events.filter((event) => !before.has(event)), ...latest, ...major];
      [this.isLoaded, this.isCut, this.failure] = [true, latest.length === this.most, ""];
    } catch (error) {
      [this.failure, this.needsLoading] = [explain(error), true];
    }
    this.#isLoading = false;
  }

  /** @param {string | undefined} kind @returns {Promise<JournalEvent[]>} */
  async #fetch(kind) {
    const response = await call(address(["events"], { series: this.series, kind, order: "newest", limit: this.most }));
    return (await response.text())
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  /** @param {JournalEvent} event @returns {void} */
  add(event) {
    if (this.series !== undefined && event.series !== this.series) return;
    if (this.#events.unshift(event) > 4 * this.most) this.events();
  }

  /** Newest first, and each once. @returns {JournalEvent[]} */
  events() {
    const distinct = [...new Map(this.#events.map((event) => [event.id, event])).values()];
    const kept = [0, 0];
    this.#events = distinct.filter((event) => ++kept[Number(isMajor(event))] <= this.most);
    this.isCut ||= this.#events.length < distinct.length;
    return [...this.#events];
  }
}

/** @type {EventSource | undefined} */
let stream;

/** Opens the event stream if it is not open. A hidden tab closes it, since a browser allows six connections to a host.
 * @param {() => Journal[]} journals @returns {void} */
export function followEvents(journals) {
  if (document.hidden) return stream?.close();
  if (stream && stream.readyState !== EventSource.CLOSED) return;
  const source = (stream = new EventSource(address(["events", "stream"])));
  source.onopen = () => journals().forEach((journal) => (journal.needsLoading = true));
  source.onerror = () => source.close();
  source.onmessage = (message) => {
    const event = JSON.parse(message.data);
    for (const journal of journals()) journal.add(event);
  };
}
