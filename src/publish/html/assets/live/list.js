// The list of series: which rows to ask for, and keeping them still under the reader's pointer.

import { byId, html, patch } from "../common/dom.js";
import { get } from "./api.js";
import { holder } from "./hold.js";
import { linkTo, route } from "./route.js";
import { PAGE_ROWS, pageNumber, pager, table, tiles } from "./table.js";

/** @import { BookNode, Overview, Series } from "../types" */

/** The names in one request take at most this many characters, so that its address stays short. */
const NAMES_LENGTH = 1500;

/** Their figures, in the order given. One that has gone is left out.
 * @param {string[]} names @param {Series[]} known @param {AbortSignal} signal @returns {Promise<Series[]>} */
async function seriesNamed(names, known, signal) {
  const found = new Map(known.map((series) => [series.series, series]));
  const missing = names.filter((name) => !found.has(name));
  while (missing.length > 0) {
    let length = 0;
    const some = missing.splice(
      0,
      Math.max(1, missing.filter((name) => (length += name.length + 3) < NAMES_LENGTH).length),
    );
    for (const series of /** @type {Series[]} */ (await get(["series"], { names: JSON.stringify(some) }, signal))) {
      found.set(series.series, series);
    }
  }
  return names.flatMap((name) => found.get(name) ?? []);
}

/** Each book and its depth, with every parent just above its children. @param {BookNode[]} books
 * @returns {Map<string, number>} */
function treeOrder(books) {
  const children = new Map(books.map((book) => [book.series, book.children]));
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @param {string} name @param {number} depth @returns {void} */
  const visit = (name, depth) => {
    if (depths.has(name)) return;
    depths.set(name, depth);
    for (const child of children.get(name) ?? []) visit(child, depth + 1);
  };
  const held = new Set(books.flatMap((book) => book.children));
  for (const { series } of books) if (!held.has(series)) visit(series, 0);
  return depths;
}

/** @returns {HTMLElement} */
function welcome() {
  const line = `curl ${new URL("api/v1/ticks", location.href)} -d '{"series": "SPY", "price": 512.3}'`;
  return html(
    "div.welcome",
    {},
    html("h2", {}, "No series yet"),
    html(
      "p",
      {},
      "Send a record, and its series appears here. If the daemon has a token, add it with ",
      html("code", {}, "-H 'Authorization: Bearer …'"),
      ".",
    ),
    html("pre", {}, line),
    html(
      "p",
      {},
      "By default, estimates and alarms begin after 250 returns. That is about four hours of one-minute returns, or a year of daily ones.",
    ),
    html(
      "p",
      {},
      "To have them at once, name a file of past records under ",
      html("code", {}, "[[history]]"),
      " in the config. To look around first, run ",
      html("code", {}, "tailwatch demo"),
      ".",
    ),
  );
}

export class SeriesList {
  /** @type {Overview | undefined} */
  overview;
  /** @type {Series[]} */
  rows = [];
  /** @type {Map<string, number> | undefined} */
  #depths;
  /** The request that the rows answer. */
  #asked = "";
  #isHeld = holder(byId("rows"));

  /** @param {AbortSignal} signal @returns {Promise<void>} */
  async load(signal) {
    const { status, search, sort = "status", order, view } = route();
    const [isTree, offset] = [view === "books", (pageNumber() - 1) * PAGE_ROWS];
    const query = { status, search, sort, order, offset, limit: isTree ? 0 : PAGE_ROWS };
    /** @type {Overview} */
    const overview = await get(["overview"], query, signal);
    /** @type {BookNode[] | undefined} */
    const books = isTree ? await get(["books"], {}, signal) : undefined;
    const depths = books && treeOrder(books);
    const isHeld = JSON.stringify(query) === this.#asked && this.rows.length > 0 && this.#isHeld();
    const names = depths
      ? [...depths.keys()].slice(offset, offset + PAGE_ROWS)
      : (isHeld ? this.rows : overview.series).map((row) => row.series);
    this.rows = await seriesNamed(names, books ?? overview.series, signal);
    [this.overview, this.#depths, this.#asked] = [overview, depths, JSON.stringify(query)];
  }

  /** @param {string | undefined} chosen @returns {void} */
  draw(chosen) {
    const { overview, rows } = this;
    if (overview === undefined) return;
    const isOutOfOrder =
      !this.#depths && overview.series.some((series, index) => series.series !== rows[index]?.series);
    /** @param {string} text @param {string | undefined} view @returns {HTMLElement} */
    const tab = (text, view) => {
      const href = linkTo({ view, page: undefined, status: undefined, search: undefined });
      return html("a", { href, "aria-current": route().view === view && "true" }, text);
    };
    patch(byId("tiles"), tiles(overview));
    patch(byId("views"), overview.books > 0 && [tab("All series", undefined), tab("Books", "books")]);
    patch(byId("held"), isOutOfOrder && "Order held while you are here");
    patch(byId("pager"), pager(this.#depths?.size ?? overview.matching));
    patch(
      byId("rows"),
      overview.total === 0 ? welcome() : table(rows, overview, chosen, this.#depths),
      overview.total > 0 &&
        rows.length === 0 &&
        html("p.empty", {}, "No series matches. ", html("a", { href: "#" }, "Show them all")),
    );
  }
}
