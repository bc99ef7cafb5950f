// What has been measured lately, and charts of it.

/** @typedef {{time: number, rows: number | null, rate: number | null, median: number | null,
 *             tail: number | null}} Sample `tail` is the 99th percentile. */
/** @typedef {{key: "rate" | "median" | "tail", name: string, colour: string}} Series */

const HISTORY_SECONDS = 60;

/** @type {Map<string, Sample[]>} */
let samplesByName = new Map();

/**
 * How fast a counter has grown. It has no rate just after it has started again.
 * @param {{time: number, rows: number | null} | undefined} before @param {number} time @param {number | null} rows
 */
function rateSince(before, time, rows) {
  if (before?.rows == null || rows === null || rows < before.rows) return null;
  return (rows - before.rows) / (time - before.time);
}

/** @param {Entry[]} entries @param {number} time In seconds. */
function recordSamples(entries, time) {
  samplesByName = new Map(entries.map(({ name, rows = null, latency_us = null, latency_p99_us = null }) => {
    const kept = (samplesByName.get(name) ?? []).filter((sample) => sample.time >= time - HISTORY_SECONDS);
    const rate = rateSince(kept.at(-1), time, rows);
    return [name, [...kept, { time, rows, rate, median: latency_us, tail: latency_p99_us }]];
  }));
}

/** @param {string} name */
function rateOf(name) {
  return samplesByName.get(name)?.at(-1)?.rate ?? null;
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is no smaller.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** @param {string} tag @param {Record<string, string>} attributes */
function makeShape(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

/**
 * @param {string} id Before "-chart" and "-key".
 * @param {Sample[]} samples @param {Series[]} series @param {(value: number | null) => string} spellValue
 */
function drawChart(id, samples, series, spellValue) {
  const newest = samples[samples.length - 1];
  const top = roundUp(Math.max(...samples.flatMap((sample) => series.map(({ key }) => sample[key] ?? 0))));
  const plot = makeShape("svg", { viewBox: `${-HISTORY_SECONDS} 0 ${HISTORY_SECONDS} 1`, preserveAspectRatio: "none" });
  for (const { key, colour } of series) {
    const points = samples.flatMap(({ time, [key]: value }) =>
      value === null ? [] : [`${time - newest.time},${1 - value / top}`]);
    plot.append(makeShape("polyline", { class: colour, points: points.join(" ") }));
  }
  const scale = make("div", "scale", make("span", "", spellValue(top)), make("span", "", "0"));
  const span = make("div", "span", make("span", "", "a minute ago"), make("span", "", "now"));
  byId(`${id}-chart`).replaceChildren(make("div", "chart", scale, plot, span));
  byId(`${id}-key`).replaceChildren(
    ...series.map(({ key, name, colour }) => make("span", colour, `\u2003${name} ${spellValue(newest[key])}`)));
}
