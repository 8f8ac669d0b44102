// Building elements, and changing a page to match new ones without disturbing the reader.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** Text becomes text nodes, so nothing that a user wrote is ever parsed as markup.
 * @param {Content[]} content @returns {Node[]} */
function toNodes(content) {
  const present = content
    .flat(3)
    .filter((item) => item !== false && item !== null && item !== undefined && item !== "");
  return present.map((item) => (item instanceof Node ? item : new Text(String(item))));
}

/** @template {Element} T @param {T} element @param {string[]} classes @param {Attributes} attributes
 * @param {Content[]} content @returns {T} */
function fill(element, classes, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  element.classList.add(...classes.filter(Boolean));
  element.append(...toNodes(content));
  return element;
}

/** @param {string} selector A tag and its classes, such as `td.number`.
 * @param {Attributes} attributes @param {Content[]} content @returns {HTMLElement} */
export function html(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, content);
}

/** @param {string} selector @param {Attributes} attributes @param {Content[]} content @returns {SVGElement} */
export function svg(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, content);
}

/** @param {string} id @returns {HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Whether the focus or the start of a selection is inside it. @param {Node} node @returns {boolean} */
export function isInUse(node) {
  const selection = getSelection();
  return (
    node.contains(document.activeElement) || (!selection?.isCollapsed && node.contains(selection?.anchorNode ?? null))
  );
}

/** Names each node by its `data-key`, or else by its kind and how many of that kind precede it.
 * @param {Node[]} nodes @returns {Map<string, Node>} */
function keyed(nodes) {
  /** @type {Map<string, Node>} */
  const found = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const node of nodes) {
    const kind = `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : null}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    found.set(`${seen.get(kind)} ${kind}`, node);
  }
  return found;
}

/** @param {Node} node @param {Node} model @returns {void} */
function update(node, model) {
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) {
      // It is the reader who opens a `details`.
      if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    patch(node, [...model.childNodes]);
  } else if (node.nodeValue !== model.nodeValue) {
    node.nodeValue = model.nodeValue;
  }
}

/** Makes the children of `parent` match `content`. Nodes that are already there stay, and with them the focus, the
 * selection, scroll positions and what has been typed. @param {Element} parent @param {Content[]} content
 * @returns {void} */
export function patch(parent, ...content) {
  const present = keyed([...parent.childNodes]);
  const wanted = keyed(toNodes(content));
  for (const [key, node] of present) if (!wanted.has(key)) parent.removeChild(node);
  let next = parent.firstChild;
  for (const [key, model] of wanted) {
    const node = present.get(key);
    if (node) update(node, model);
    // Moving a node would drop its focus, so the others move around it.
    if (node && (node === next || isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node ?? model, next);
  }
}
