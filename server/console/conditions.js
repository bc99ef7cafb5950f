// Editing the conditions of a running query, by SPARQL updates to its triples.

/** @type {Record<string, string>} */
const CONDITION_CLAUSES = { "urn:braid:predicate": "WHERE", "urn:braid:having": "HAVING", "urn:braid:condition": "ON" };

/** @param {string} query */
function conditionPattern(query) {
  const properties = Object.keys(CONDITION_CLAUSES).map((iri) => `<${iri}>`);
  return `?query a braid:Query ; braid:name ${sparqlString(query)} .
          VALUES ?property { ${properties.join(" ")} }
          ?node braid:query ?query ; ?property ?text .`;
}

/**
 * Each has a `node`, a `property` and a `text`.
 * @param {string} query
 */
async function fetchConditions(query) {
  const answer = await sparqlQuery(`SELECT ?node ?property ?text { ${conditionPattern(query)} } ORDER BY DESC(?node)`);
  return answer.results?.bindings ?? [];
}

/**
 * It matches the old text too, so it overwrites no change that someone else has made meanwhile.
 * @param {string} query @param {Solution} condition @param {string} text @returns {Promise<string[]>} The notices.
 */
async function replaceCondition(query, { node, property, text: old }, text) {
  const isNode = node.type === "uri" ? `STR(?node) = ${sparqlString(node.value)}` : "isBlank(?node)";
  const pattern = `${conditionPattern(query)}
    FILTER (${isNode} && STR(?property) = ${sparqlString(property.value)} && ?text = ${sparqlString(old.value)})`;
  if (!(await sparqlQuery(`ASK { ${pattern} }`)).boolean)
    throw new Refusal({ message: "this condition has been changed by someone else", hint: "Press Escape to see it." });
  return sparqlUpdate(
    `DELETE { ?node ?property ?text } INSERT { ?node ?property ${sparqlString(text)} } WHERE { ${pattern} }`);
}

/** @param {string} query @param {Solution} condition @param {number} index */
function conditionForm(query, condition, index) {
  const input = make("input", "");
  const label = make("label", "", CONDITION_CLAUSES[condition.property.value]);
  const outcome = make("div", "");
  const line = make("div", "line", label, input, make("button", "primary", "Apply"));
  const form = make("form", "condition", line, outcome);
  label.htmlFor = input.id = `condition-${index}`;
  input.defaultValue = condition.text.value;
  input.spellcheck = false;
  outcome.setAttribute("role", "status");
  input.onkeydown = (event) => {
    if (event.key === "Escape") showConditions(query, true);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = input.value;
    try {
      const notices = await replaceCondition(query, condition, text);
      condition.text.value = input.defaultValue = text;
      input.removeAttribute("aria-invalid");
      outcome.replaceChildren(...["Applied between two rows.", ...notices].map(noticeElement));
    } catch (thrown) {
      input.setAttribute("aria-invalid", "true");
      outcome.replaceChildren(refusalElement(faultOf(thrown)));
    }
  };
  return form;
}

/**
 * Unless it is told to, it discards nothing that is being typed.
 * @param {string} query @param {boolean} discards
 */
async function showConditions(query, discards) {
  const place = byId("conditions");
  const conditions = await fetchConditions(query).catch(() => null);
  if (!conditions || query !== monitor.name) return;
  const inputs = [...place.querySelectorAll("input")];
  const isCurrent = inputs.length === conditions.length &&
    inputs.every((input, index) => input.defaultValue === conditions[index].text.value);
  const isEdited = inputs.some((input) => input.value !== input.defaultValue);
  if (discards || !(isCurrent || isEdited))
    place.replaceChildren(...conditions.map((condition, index) => conditionForm(query, condition, index)));
}
