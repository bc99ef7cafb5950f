// Talking to the server. The console's files are served as one script, so they share a scope.

/** @typedef {{message: string, hint?: string, line?: number, column?: number}} Fault */
/** @typedef {{name: string, type?: string}} Column */
/** @typedef {Record<string, unknown>} Row */
/** @typedef {{result?: number, columns?: Column[], live?: boolean, row?: Row, missed?: number | null,
 *             notice?: string, error?: Fault}} Part A line of /sql or /tail. */
/** @typedef {{name: string, state: string, waiting: string | null, process?: string | null, rows?: number | null,
 *             rows_in?: number | null, rejects?: number | null, memory_bytes?: number | null,
 *             latency_us?: number | null, latency_p99_us?: number | null, sent?: number, queued?: number,
 *             dropped?: number, spilled_bytes?: number}} Entry */
/** @typedef {{name: string, inputs: (string | number)[], core: number | null, rows: number, forks: number}} Operator */
/** @typedef {{processes: Entry[], sources: Entry[], queries: Entry[], sinks: Entry[],
 *             operators?: Operator[]}} Status */
/** @typedef {Record<string, {type: string, value: string}>} Solution */
/** @typedef {{head: {vars?: string[]}, results?: {bindings: Solution[]}, boolean?: boolean}} SparqlAnswer */

// The tab's storage belongs to this port alone, which a cookie would not, and is in no URL and no history.
const TOKEN_KEY = "braid-token";

class Refusal extends Error {
  /** @param {Fault} fault @param {number} [code] */
  constructor(fault, code) {
    super(fault.message);
    this.fault = fault;
    this.code = code;
  }
}

/** @param {unknown} thrown @returns {Fault} */
function faultOf(thrown) {
  return thrown instanceof Refusal ? thrown.fault : { message: "the server cannot be reached" };
}

/** @param {string} path @param {RequestInit} [options] */
function request(path, options = {}) {
  const headers = { ...options.headers, Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` };
  return fetch(path, { ...options, headers });
}

/** @param {Response} response */
async function accepted(response) {
  if (!response.ok) throw new Refusal((await response.json()).error, response.status);
  return response;
}

/** @param {string} query Whose operators to list. @returns {Promise<Status>} */
async function fetchStatus(query) {
  const response = await accepted(await request(`status?${new URLSearchParams({ query })}`));
  return response.json();
}

/**
 * A BIGINT past 2^53 keeps its digits, in a browser that gives them.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const digits = context?.source ?? "";
  return /^-?\d+$/.test(digits) && !Number.isSafeInteger(value) ? digits : value;
}

/**
 * Give each line of an answer as it comes, and throw its refusal.
 * @param {Response} response
 */
async function* partsOf(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const part = /** @type {Part} */ (JSON.parse(line, keepDigits));
      if (part.error) throw new Refusal(part.error, response.status);
      yield part;
    }
  }
}

/** @param {"query" | "update"} kind @param {string} text @param {AbortSignal} [signal] */
async function sendSparql(kind, text, signal) {
  const headers = { "Content-Type": `application/sparql-${kind}`, Accept: "application/sparql-results+json" };
  return accepted(await request("sparql", { method: "POST", headers, body: text, signal }));
}

/** @param {string} text @param {AbortSignal} [signal] @returns {Promise<SparqlAnswer>} */
async function sparqlQuery(text, signal) {
  return (await sendSparql("query", text, signal)).json();
}

/** @param {string} text @param {AbortSignal} [signal] @returns {Promise<string[]>} Its notices. */
async function sparqlUpdate(text, signal) {
  const notices = await (await sendSparql("update", text, signal)).text();
  return notices.split("\n").filter(Boolean);
}

/**
 * Text as a SPARQL string: each of JSON's escapes means the same there.
 * @param {string} text
 */
function sparqlString(text) {
  return JSON.stringify(text);
}
