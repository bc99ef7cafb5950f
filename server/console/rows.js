// Tables of rows, and tails that keep one filled.

const MOST_CELL_CHARACTERS = 2000;
const TAIL_ROWS = 100;
const RETRY_MS = 2000;

/** @param {Column} column */
function columnClass({ type }) {
  return type === "BIGINT" || type === "DOUBLE" ? "number" : "";
}

/** @param {Column} column @param {unknown} value */
function cellElement(column, value) {
  if (value == null) return make("td", `quiet ${columnClass(column)}`, "NULL");
  const text = (typeof value === "object" ? JSON.stringify(value) : String(value)).slice(0, MOST_CELL_CHARACTERS);
  const cell = make("td", columnClass(column), text);
  cell.title = text;
  return cell;
}

class RowTable {
  /**
   * A live one has the newest rows, at the top; any other has the first.
   * @param {Column[]} columns @param {boolean} isLive @param {number} most
   */
  constructor(columns, isLive, most) {
    const names = columns.map((column) => make("th", columnClass(column), column.name));
    this.columns = columns;
    this.isLive = isLive;
    this.most = most;
    this.count = 0;
    this.body = make("tbody", "");
    this.element = make("table", "", make("thead", "", make("tr", "", ...names)), this.body);
  }

  /** @param {Row} row */
  add(row) {
    if (++this.count > this.most) {
      if (!this.isLive) return;
      this.body.lastChild?.remove();
    }
    const cells = this.columns.map((column) => cellElement(column, row[column.name]));
    this.body[this.isLive ? "prepend" : "append"](make("tr", row._op === "delete" ? "deleted" : "", ...cells));
  }
}

class Tail {
  /** @param {string} id Of its place, and before "-note". */
  constructor(id) {
    this.id = id;
    this.name = "";
    /** @type {AbortController | null} */
    this.reading = null;
    /** @type {RowTable | null} */
    this.table = null;
  }

  /**
   * The rows of a name stay in view when it stops.
   * @param {string} name @param {boolean} isOn
   */
  follow(name, isOn) {
    if (name !== this.name || !isOn) {
      this.reading?.abort();
      this.reading = null;
    }
    if (name !== this.name) {
      this.name = name;
      this.table = null;
      byId(this.id).replaceChildren();
    }
    if (!isOn) this.note("");
    else if (!this.reading) this.keepReading(this.reading = new AbortController());
  }

  /** @param {string} text */
  note(text) {
    setText(byId(`${this.id}-note`), text);
  }

  /** @param {AbortController} reading */
  async keepReading({ signal }) {
    while (!signal.aborted) {
      try {
        const response = await request(`tail?${new URLSearchParams({ name: this.name })}`, { signal });
        for await (const part of partsOf(response)) if (!signal.aborted) this.take(part);
        return this.note("ended");
      } catch (thrown) {
        if (!signal.aborted) this.note(faultOf(thrown).message);
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }

  /** @param {Part} part */
  take({ columns, row, missed }) {
    if (columns && JSON.stringify(columns) !== JSON.stringify(this.table?.columns)) {
      this.table = new RowTable(columns, true, TAIL_ROWS);
      byId(this.id).replaceChildren(this.table.element);
    }
    if (columns) this.note("live");
    if (missed !== undefined) this.note("a sample");
    if (row) this.table?.add(row);
  }
}
