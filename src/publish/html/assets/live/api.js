// Calls to the daemon's JSON API. Addresses are relative, so that the page also works under a proxy's prefix.

/** A request is given up after this long. */
const TIMEOUT_MILLISECONDS = 30_000;

/** An answer other than success. Any other error means that the daemon did not answer. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** Leaves out what is empty. @param {Query} query @returns {string} */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** @param {string[]} path @param {Query} query @returns {string} */
export function address(path, query = {}) {
  return [`api/v1/${path.map(encodeURIComponent).join("/")}`, queryText(query)].filter(Boolean).join("?");
}

/** @param {string} url @param {RequestInit} options @returns {Promise<Response>} */
export async function call(url, options = {}) {
  const timeout = AbortSignal.timeout(TIMEOUT_MILLISECONDS);
  const signal = options.signal ? AbortSignal.any([options.signal, timeout]) : timeout;
  const response = await fetch(url, { ...options, signal });
  if (response.ok) return response;
  // The session has ended, and loading the page again shows the form to sign in.
  if (response.status === 401 && options.method === undefined) location.reload();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `${response.status} ${response.statusText}`);
}

/** @template T @param {string[]} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function get(path, query = {}, signal) {
  return (await call(address(path, query), { signal })).json();
}

/** @param {string} url @param {object} [body] @returns {Promise<Response>} */
export function post(url, body) {
  const content = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  return call(url, { method: "POST", ...content });
}

/** @param {unknown} error @returns {string} */
export const explain = (error) => (error instanceof Refusal ? error.message : "The daemon did not answer.");
