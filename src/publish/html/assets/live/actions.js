// What an operator can do from the page. Each act is a small form in a dialog, which no refresh touches.

import { byId, html } from "../common/dom.js";
import { moment } from "../common/format.js";
import { address, explain, post } from "./api.js";

/** @import { Content } from "../common/dom.js" */

/** @typedef {{ series: string, kind: string, time: string }} Place
 * The chosen series, what its records hold, and the time of the chart's chosen row. */
/** @typedef {{ title: string, fields: Content, send: (values: Record<string, string>) => Promise<unknown> }} Act */

/** The style hides it from those who may only read.
 * @param {"acknowledge" | "correct"} action @param {string} text @param {{ id?: string, closable?: boolean }} target
 * @returns {HTMLElement} */
export function actionButton(action, text, { id, closable }) {
  return html(
    "button.operate",
    { type: "button", "data-action": action, "data-id": id, "data-closable": closable },
    text,
  );
}

/** @param {string} name @param {string} text @param {Record<string, string | boolean>} attributes
 * @returns {HTMLElement} */
const field = (name, text, attributes) =>
  html("label", { "data-for": name }, text, html("input", { name, autocomplete: "off", ...attributes }));

/** @param {DOMStringMap} target @param {string} series @returns {Act} */
function acknowledging({ id = "", closable }, series) {
  return {
    title: `Acknowledge ${series}`,
    fields: [
      html("p", {}, "This stops the repeat pages. The note and your name go into the journal."),
      field("note", "Note", { required: true }),
      closable !== undefined && field("close", "It is a false alarm: close it", { type: "checkbox" }),
    ],
    send: ({ note, close }) => post(address(["events", id, "acknowledge"]), { note, close: close !== undefined }),
  };
}

/** @param {Place} place @returns {Act} */
function correcting({ series, kind, time }) {
  const choices = [
    ["amend", "Amend or add a record"],
    ["void", "Withdraw a record"],
  ];
  if (kind === "price") choices.push(["split", "Declare a split"]);
  return {
    title: `Correct ${series}`,
    fields: [
      html("p", {}, "Every figure, alarm and book that rests on the record is worked out again."),
      html(
        "label",
        {},
        "Correction",
        html(
          "select",
          { name: "act" },
          choices.map(([value, text]) => html("option", { value }, text)),
        ),
      ),
      field("time", "Time of the record (UTC)", { required: true, value: time.includes(".") ? time : moment(time) }),
      field("value", `The right ${kind.replace("pnl", "P&L").replace("_", " ")}`, { type: "number", step: "any" }),
      field("ratio", "New shares for each old one", { type: "number", step: "any" }),
      field("reason", "Reason", { required: true }),
    ],
    send: ({ act, time, value, ratio, reason }) => {
      const path = ["series", series, act];
      if (act === "void") return post(address(path, { time, reason }));
      // An empty field is sent as null, for the daemon to refuse, and never as zero.
      const figure = act === "split" ? { date: time, ratio: parseFloat(ratio) } : { time, [kind]: parseFloat(value) };
      return post(address(path), { ...figure, reason });
    },
  };
}

/** @param {DOMStringMap} target The button's data. @param {Place | undefined} place
 * @param {() => void} onDone @returns {void} */
export function openAction(target, place, onDone) {
  const { title, fields, send } =
    place && target.action === "correct"
      ? correcting(place)
      : acknowledging(target, place?.series ?? "the market-wide finding");
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const [failure, cancel, confirm] = [
    html("p.failure", { role: "alert" }),
    html("button", { type: "button" }, "Cancel"),
    html("button.main", {}, "Confirm"),
  ];
  const form = /** @type {HTMLFormElement} */ (
    html("form", {}, html("h2", {}, title), fields, failure, html("footer", {}, cancel, confirm))
  );
  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    confirm.toggleAttribute("disabled", true);
    try {
      await send(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      dialog.close();
      onDone();
    } catch (error) {
      failure.textContent = explain(error);
    }
    confirm.toggleAttribute("disabled", false);
  });
  dialog.replaceChildren(form);
  dialog.showModal();
}
