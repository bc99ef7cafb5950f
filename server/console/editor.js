// Running SQL and SPARQL.

const RESULT_ROWS = 500;
const RESULT_PAINT_MS = 100;

const editor = {
  language: "SQL",
  /** @type {Record<string, string>} What is typed in each language. */
  drafts: {
    SQL: `CREATE STREAM IF NOT EXISTS example (sensor TEXT, temp DOUBLE);
CREATE OR REPLACE QUERY example_hot AS SELECT * FROM example WHERE temp > 30;
INSERT INTO example VALUES ('oven', 31.5), ('hall', 19);
SHOW QUERIES;`,
    SPARQL: `SELECT ?query ?predicate WHERE {
  ?filter braid:query [ braid:name ?query ] ; braid:predicate ?predicate
}`,
  },
  /** @type {AbortController | null} */
  running: null,
};

/** Rows are painted a few times a second, and only those that will be seen, so a fast stream is not held up. */
class ResultPanel {
  /** @param {Column[]} columns @param {boolean} isLive */
  constructor(columns, isLive) {
    this.table = new RowTable(columns, isLive, RESULT_ROWS);
    /** @type {Row[]} */
    this.waiting = [];
    this.count = 0;
    this.hasGap = false;
    this.title = make("h3", "");
    this.paint();
    byId("results").append(make("section", "panel", this.title, make("div", "rows", this.table.element)));
  }

  /** @param {Row} row */
  add(row) {
    if (!this.waiting.length) setTimeout(() => this.paint(), RESULT_PAINT_MS);
    this.count++;
    if (this.table.isLive && this.waiting.length === RESULT_ROWS) this.waiting.shift();
    if (this.waiting.length < RESULT_ROWS) this.waiting.push(row);
  }

  paint() {
    for (const row of this.waiting.splice(0)) this.table.add(row);
    const shown = this.count > RESULT_ROWS ? `; these are the ${this.table.isLive ? "newest" : "first"}` : "";
    const gap = this.hasGap ? "; some were missed" : "";
    setText(this.title, `${this.count.toLocaleString()} ${this.count === 1 ? "row" : "rows"}${shown}${gap}`);
  }
}

/** @param {string} text */
function tellOutcome(text) {
  byId("editor-outcome").append(noticeElement(text));
}

/** @param {string} text @param {AbortSignal} signal */
async function runSql(text, signal) {
  /** @type {ResultPanel[]} */
  const panels = [];
  const response = await request("sql", { method: "POST", body: text, signal });
  for await (const { result = 0, columns, live = false, row, missed, notice } of partsOf(response)) {
    if (columns) panels[result] = new ResultPanel(columns, live);
    if (row) panels[result].add(row);
    if (missed !== undefined) panels[result].hasGap = true;
    if (notice) tellOutcome(notice);
  }
  if (!panels.length) tellOutcome("Done.");
}

/**
 * By the first word after its comments and declarations.
 * @param {string} text
 */
function isSparqlUpdate(text) {
  const body = text.replace(/^(?:\s|#.*|(?:PREFIX|BASE)[^<]*<[^>]*>)*/i, "");
  return /^(?:INSERT|DELETE|WITH|LOAD|CLEAR|DROP|CREATE|ADD|MOVE|COPY)\b/i.test(body);
}

/** @param {string} text @param {AbortSignal} signal */
async function runSparql(text, signal) {
  if (isSparqlUpdate(text)) return ["Done.", ...await sparqlUpdate(text, signal)].forEach(tellOutcome);
  const { head, results, boolean } = await sparqlQuery(text, signal);
  if (!results) return tellOutcome(boolean ? "Yes." : "No.");
  const panel = new ResultPanel((head.vars ?? []).map((name) => ({ name })), false);
  for (const solution of results.bindings)
    panel.add(Object.fromEntries(Object.entries(solution).map(([name, term]) => [name, term.value])));
}

/**
 * Where a line and column are, as a textarea counts.
 * @param {string} text @param {Fault} fault
 */
function offsetOf(text, { line = 1, column = 1 }) {
  const lines = text.split("\n").slice(0, line);
  return [...lines.slice(0, -1), [...lines[lines.length - 1]].slice(0, column - 1).join("")].join("\n").length;
}

/** @param {AbortController | null} running */
function setRunning(running) {
  editor.running?.abort();
  editor.running = running;
  byId("stop", HTMLButtonElement).disabled = !running;
}

async function runScript() {
  const area = byId("script", HTMLTextAreaElement);
  const [start, end] = area.selectionStart < area.selectionEnd ? [area.selectionStart, area.selectionEnd] : [0];
  const text = area.value.slice(start, end);
  const running = new AbortController();
  setRunning(running);
  byId("editor-outcome").replaceChildren();
  byId("results").replaceChildren();
  try {
    await (editor.language === "SQL" ? runSql : runSparql)(text, running.signal);
  } catch (thrown) {
    if (running.signal.aborted) return;
    const fault = faultOf(thrown);
    byId("editor-outcome").append(refusalElement(fault, text));
    if (fault.line) area.selectionStart = area.selectionEnd = start + offsetOf(text, fault);
    area.focus();
  }
  if (editor.running === running) setRunning(null);
}

function setUpEditor() {
  const area = byId("script", HTMLTextAreaElement);
  const language = byId("language", HTMLSelectElement);
  area.value = editor.drafts[language.value = editor.language];
  language.onchange = () => {
    editor.drafts[editor.language] = area.value;
    area.value = editor.drafts[editor.language = language.value];
  };
  area.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runScript();
  };
  byId("stop").onclick = () => setRunning(null);
  byId("editor-form").onsubmit = (event) => {
    event.preventDefault();
    runScript();
  };
}
