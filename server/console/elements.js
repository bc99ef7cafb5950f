// Making elements, and spelling figures. Text reaches the page only as text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id @param {new () => Kind} [kind] @returns {Kind}
 */
function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {Kind} */ (element);
}

/**
 * Leave an unchanged text alone, so that it can be selected.
 * @param {Element} element @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} text */
function noticeElement(text) {
  return make("p", "notice", text);
}

/** @param {Fault} fault @param {string} [source] The text that its place is in. */
function refusalElement({ message, hint, line, column = 1 }, source) {
  const refusal = make("div", "refusal", make("strong", "", message));
  const culprit = line && source?.split("\n")[line - 1];
  if (culprit) {
    const lead = `line ${line}: `;
    const indent = [...lead + culprit].slice(0, lead.length + column - 1).map((c) => (c === "\t" ? c : " "));
    refusal.append(make("pre", "", `${lead}${culprit}\n${indent.join("")}^`));
  }
  if (hint) refusal.append(make("p", "", hint));
  return refusal;
}

/** @param {number | null | undefined} value @param {number} step @param {string[]} units */
function spell(value, step, units) {
  if (value == null) return "–";
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toFixed(value >= 10 ? 1 : 2))}${units[unit]}`;
}

/** @param {number | null} [count] */
function spellCount(count) {
  return spell(count, 1000, ["", "k", "M", "G", "T"]);
}

/** @param {number | null} [rate] */
function spellRate(rate) {
  return rate == null ? "" : `${spellCount(rate >= 10 ? Math.round(rate) : Math.round(rate * 10) / 10)}/s`;
}

/** @param {number | null} [microseconds] */
function spellTime(microseconds) {
  return spell(microseconds, 1000, [" µs", " ms", " s"]);
}

/** @param {number | null} [bytes] */
function spellSize(bytes) {
  return spell(bytes, 1024, [" B", " KiB", " MiB", " GiB"]);
}
