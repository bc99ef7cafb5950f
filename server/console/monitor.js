// The list of all that runs, and the view of the one that is chosen.

const monitor = {
  name: "",
  /** @type {Status | null} */
  status: null,
  /** @type {PlanDrawing | null} */
  plan: null,
  /** @type {boolean | null} Null until the user has said. */
  wantsRows: null,
  /** @type {{caution: string, isTable: boolean} | null} Null until the server has said. */
  facts: null,
  /** @type {{rows: Tail, rejects: Tail} | null} */
  tails: null,
  catalogShape: "",
  /** @type {((status: Status) => void)[]} */
  catalogUpdates: [],
};

/** @type {[keyof Omit<Status, "operators">, string][]} */
const CATALOG_LISTS = [["sources", "Sources"], ["queries", "Queries"], ["sinks", "Sinks"], ["processes", "Processes"]];
const CONNECTION_STATES = ["idle", "connecting", "connected", "retrying"];

/** @param {Status} status */
function entriesOf({ queries, sources, sinks }) {
  return [...queries, ...sources, ...sinks];
}

/** @param {Entry} entry */
function moodOf({ state }) {
  if (state === "running" || state === "connected") return "good";
  return ["waiting", "starting", "paused", "ended", "idle", "connecting"].includes(state) ? "idle" : "bad";
}

// ---- The catalog

/** @param {keyof Omit<Status, "operators">} list @param {string} name @param {number} index */
function catalogItem(list, name, index) {
  const isProcess = list === "processes";
  const figure = make("span", "quiet");
  const item = make(isProcess ? "div" : "button", "item", make("span", "dot"), make("span", "name", name), figure);
  if (!isProcess) item.onclick = () => choose(name);
  monitor.catalogUpdates.push(({ [list]: { [index]: entry } }) => {
    item.dataset.mood = moodOf(entry);
    item.title = entry.waiting ? `${name} waits for ${entry.waiting}` : name;
    if (!isProcess) item.setAttribute("aria-pressed", String(name === monitor.name));
    if (moodOf(entry) !== "good") setText(figure, entry.state);
    else setText(figure, isProcess ? spellSize(entry.memory_bytes) : spellRate(rateOf(name)));
  });
  return item;
}

/** @param {Status} status */
function showCatalog(status) {
  const shape = JSON.stringify(CATALOG_LISTS.map(([list]) => status[list].map(({ name }) => name)));
  if (shape !== monitor.catalogShape) {
    monitor.catalogShape = shape;
    monitor.catalogUpdates = [];
    byId("catalog").replaceChildren(...CATALOG_LISTS.filter(([list]) => status[list].length).map(([list, title]) =>
      make("section", "", make("h3", "", title), ...status[list].map(({ name }, i) => catalogItem(list, name, i)))));
  }
  for (const update of monitor.catalogUpdates) update(status);
}

// ---- The chosen one

/**
 * A sink with a url tells what has become of its rows.
 * @param {Entry} entry
 */
function deliveryOf({ sent, queued, dropped, spilled_bytes }) {
  return [["Sent", spellCount(sent)], ["Queued", spellCount(queued)], ["Dropped", spellCount(dropped)],
    ["On disk", spellSize(spilled_bytes)]];
}

/** @param {Entry} entry */
function showFigures(entry) {
  const figures = [["Process", entry.process ?? "–"], ["Rows", spellCount(entry.rows)],
    ["Rejects", spellCount(entry.rejects)],
    ...(entry.sent === undefined ? [["Memory", spellSize(entry.memory_bytes)]] : deliveryOf(entry))];
  setText(byId("subject-name"), entry.name);
  setText(byId("subject-state"), entry.state);
  byId("subject-state").dataset.mood = moodOf(entry);
  byId("subject-figures").replaceChildren(
    ...figures.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))));
  byId("waiting").hidden = !entry.waiting;
  setText(byId("waiting"), entry.waiting ? `Waiting for ${entry.waiting}` : "");
}

/** @param {Entry} entry */
function showCharts(entry) {
  const samples = samplesByName.get(entry.name) ?? [];
  byId("latency-panel").hidden = entry.latency_us === undefined;
  drawChart("rate", samples, [{ key: "rate", name: "now", colour: "first" }], spellCount);
  drawChart("latency", samples,
    [{ key: "median", name: "median", colour: "first" }, { key: "tail", name: "99%", colour: "second" }], spellTime);
}

/**
 * A new shape may have come with new conditions.
 * @param {Operator[]} operators @param {number} time
 */
function showPlan(operators, time) {
  if (monitor.plan?.shape !== PlanDrawing.shapeOf(operators)) {
    monitor.plan = new PlanDrawing(operators);
    byId("plan").replaceChildren(monitor.plan.element);
    showConditions(monitor.name, false);
  }
  monitor.plan.update(operators, time);
}

/**
 * A subscriber starts a file that waits for its first reader, and connects a stream that nobody reads. The rows that
 * it then takes are gone for later readers.
 * @param {Row} stream @param {string} subject
 */
function cautionFor({ name, path, rows, state }, subject) {
  if (CONNECTION_STATES.includes(String(state)))
    return name === subject && state === "idle" ? "watching would connect it, and take its messages" : "";
  return path && rows === 0 && state !== "ended" ? "watching would start any file that it reads" : "";
}

/** @param {string} name */
async function fetchFacts(name) {
  const facts = { caution: "", isTable: false };
  const response = await request("sql", { method: "POST", body: "SHOW STREAMS; SHOW TABLES" });
  for await (const { result, row } of partsOf(response)) {
    if (result === 1 && row) facts.caution ||= cautionFor(row, name);
    facts.isTable ||= result === 2 && row?.name === name;
  }
  return facts;
}

/** Where a look would change something, the rows must be asked for. */
function isShowingRows() {
  return monitor.wantsRows ?? monitor.facts?.caution === "";
}

/** A subscriber also keeps its query from being dropped, so there is none while nobody looks. */
function steerTails() {
  const { status, name, facts, wantsRows } = monitor;
  const isSeen = Boolean(status && name) && !document.hidden && !byId("monitor").hidden;
  const hasRows = !facts?.isTable && !status?.sinks.some((sink) => sink.name === name);
  monitor.tails ??= { rows: new Tail("rows"), rejects: new Tail("rejects") };
  monitor.tails.rows.follow(name, isSeen && hasRows && isShowingRows());
  monitor.tails.rejects.follow("braid_rejects", isSeen);
  if (wantsRows === null && facts?.caution) monitor.tails.rows.note(facts.caution);
  byId("rows-panel").hidden = !hasRows;
  setText(byId("toggle-rows"), isShowingRows() ? "Stop" : "Watch");
}

function toggleRows() {
  monitor.wantsRows = !isShowingRows();
  steerTails();
}

/** @param {string} name */
async function setSubject(name) {
  monitor.name = name;
  monitor.plan = monitor.wantsRows = monitor.facts = null;
  byId("plan").replaceChildren();
  byId("conditions").replaceChildren();
  const facts = await fetchFacts(name).catch(() => null);
  if (name === monitor.name) monitor.facts = facts;
  steerTails();
}

/** @param {Status} status */
function showSubject(status) {
  const entries = entriesOf(status);
  const entry = entries.find(({ name }) => name === monitor.name) ?? entries.at(0);
  if ((entry?.name ?? "") !== monitor.name) setSubject(entry?.name ?? "");
  byId("nothing").hidden = Boolean(entry);
  byId("subject").hidden = !entry;
  showCatalog(status);
  steerTails();
  if (!entry) return;
  byId("plan-panel").hidden = !status.queries.includes(entry);
  showFigures(entry);
  showCharts(entry);
}

/** @param {string} name */
function choose(name) {
  if (name !== monitor.name) setSubject(name);
  showView("monitor");
  if (monitor.status) showSubject(monitor.status);
}

async function refreshMonitor() {
  const asked = monitor.name;
  const status = (monitor.status = await fetchStatus(asked));
  const time = performance.now() / 1000;
  recordSamples(entriesOf(status), time);
  showSubject(status);
  if (status.operators && asked === monitor.name && !byId("plan-panel").hidden) showPlan(status.operators, time);
}
