// A query's operators as a tree that flows from left to right. It is built once, and then only its figures change.

class PlanDrawing {
  /** @param {Operator[]} operators Each comes after those that it reads. */
  constructor(operators) {
    this.shape = PlanDrawing.shapeOf(operators);
    /** @type {((operators: Operator[], time: number) => void)[]} */
    this.updates = [];
    /** @type {Set<number>} */
    this.drawn = new Set();
    this.element = operators.length
      ? this.drawOperator(operators, operators.length - 1)
      : make("p", "quiet", "It is not running in any process.");
  }

  /** @param {Operator[]} operators */
  static shapeOf(operators) {
    return JSON.stringify(operators.map(({ name, inputs }) => [name, inputs]));
  }

  /** @param {Operator[]} operators @param {number} time */
  update(operators, time) {
    for (const update of this.updates) update(operators, time);
  }

  /** @param {(operators: Operator[], time: number) => number | null} measure */
  drawWire(measure) {
    const label = make("span", "");
    const wire = make("div", "wire", label);
    this.updates.push((operators, time) => {
      const rate = measure(operators, time);
      wire.classList.toggle("flowing", Boolean(rate));
      setText(label, spellRate(rate));
    });
    return wire;
  }

  /** @param {string} name */
  drawSource(name) {
    const box = make("div", "box source", make("strong", "", "Scan"), make("code", "", name));
    return make("div", "branch", box, this.drawWire(() => rateOf(name)));
  }

  /** @param {Operator[]} operators @param {number} index */
  drawBox(operators, index) {
    const [, kind, details] = /^(\S*) ?(.*)$/s.exec(operators[index].name) ?? [];
    const figures = make("p", "quiet");
    this.updates.push(({ [index]: { core, forks, rows } }) => {
      const place = core === null ? "no core yet" : `core ${core}`;
      setText(figures, `${place} · ${spellCount(forks)} forks · ${spellCount(rows)} rows`);
    });
    return make("div", "box", make("strong", "", kind), make("code", "", details), figures);
  }

  /**
   * One that several others read has its inputs drawn once.
   * @param {Operator[]} operators @param {number} index @returns {HTMLElement}
   */
  drawOperator(operators, index) {
    const inputs = this.drawn.has(index) ? [] : operators[index].inputs;
    this.drawn.add(index);
    const branches = inputs.map((input) =>
      typeof input === "string" ? this.drawSource(input) : this.drawOperator(operators, input));
    /** @type {{time: number, rows: number} | undefined} */
    let before;
    const wire = this.drawWire(({ [index]: { rows } }, time) => {
      const rate = rateSince(before, time, rows);
      before = { time, rows };
      return rate;
    });
    return make("div", "branch", make("div", "inputs", ...branches), this.drawBox(operators, index), wire);
  }
}
