// A table under a heading.

import { html } from "./dom.js";

/** @import { Content } from "./dom.js" */

/** There is no table without rows. A heading that starts with `#` is over numbers.
 * @param {Content} title @param {string[]} headings @param {{ key: string, cells: Content[] }[]} rows
 * @returns {HTMLElement | false} */
export function titledTable(title, headings, rows) {
  const kind = (/** @type {number} */ column) => (headings[column].startsWith("#") ? "number" : "");
  return (
    rows.length > 0 &&
    html(
      "section",
      { "data-key": headings.join() },
      html("h3", {}, title),
      html(
        "div.scrolls",
        {},
        html(
          "table",
          {},
          html(
            "thead",
            {},
            html(
              "tr",
              {},
              headings.map((text, column) => html(`th.${kind(column)}`, { scope: "col" }, text.replace(/^#/, ""))),
            ),
          ),
          html(
            "tbody",
            {},
            rows.map(({ key, cells }) =>
              html(
                "tr",
                { "data-key": key },
                cells.map((cell, column) => html(`td.${kind(column)}`, {}, cell)),
              ),
            ),
          ),
        ),
      ),
    )
  );
}
