// A table that sorts and filters all of its rows, and makes elements only for those scrolled to.

const ROWS_AT_ONCE = 100;

// Rows without a value come last in either direction.
function comparer(column, direction) {
  const keys = column.values ?? column.cells.map((cell) => cell.trimStart() || null);
  const sign = direction === "ascending" ? 1 : -1;
  return (a, b) => keys[a] === null || keys[b] === null ? (keys[a] === null) - (keys[b] === null)
    : sign * ((keys[a] > keys[b]) - (keys[a] < keys[b]));
}

class Table {
  // A column has `cells` or else `draw`. Without `depths` the rows keep their order.
  constructor({ columns, depths }, { onRow, toneOf } = {}) {
    Object.assign(this, { columns, onRow, toneOf });
    const count = columns[0].cells.length;
    this.depths = depths ?? Array(count).fill(0);
    const above = [];
    this.parents = this.depths.map((depth, row) => {
      above[depth] = row;
      return above[depth - 1] ?? -1;
    });
    const texts = columns.filter((column) => column.isText);
    let name = ""; // a row without one goes on from the row above
    this.searched = this.depths.map((_, row) => {
      name = columns[0].cells[row] || name;
      return [name, ...texts.map(({ cells }) => cells[row])].join("\n").toLowerCase();
    });
    this.headings = columns.map((column) => this.heading(column, Boolean(depths)));
    this.body = element("tbody", {
      keydown: onKeys({
        ArrowUp: (row) => row.previousSibling?.focus(),
        ArrowDown: (row) => {
          if (!row.nextSibling) this.addRows();
          row.nextSibling?.focus();
        },
        Home: () => this.body.firstChild.focus(),
      }),
    });
    const closing = columns[0].cells.map((_, row) => row).slice(this.depths.length);
    this.frame = element("div", { class: "frame", scroll: () => this.addRowsInSight() },
      element("table", {}, element("thead", {}, element("tr", {}, this.headings)), this.body,
        element("tfoot", {}, closing.map((row) => element("tr", {}, this.cells(row))))));
    this.filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows", input: () => this.arrange() });
    this.count = element("span", { class: "hint", role: "status" });
    this.card = element("section", { class: "card rows" },
      this.depths.length > 1 && element("header", {}, this.filter, this.count), this.frame);
    this.sortBy(undefined);
  }

  heading(column, sortable) {
    const content = sortable && (column.cells || column.values)
      ? element("button", { click: () => this.turnSort(column) }, column.heading) : column.heading;
    return element("th", { scope: "col", class: this.kindOf(column) }, content);
  }

  kindOf(column) {
    return column.draw ? "drawn" : column.isText ? "text" : "number";
  }

  // The likelier direction, then the other, then the order that the page came in.
  turnSort(column) {
    const [first, second] = column.isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const now = this.headings[this.columns.indexOf(column)].ariaSort;
    if (now === second) this.sortBy(undefined);
    else this.sortBy(column, now === first ? second : first);
  }

  sortBy(column, direction) {
    this.compare = column && comparer(column, direction);
    this.columns.forEach((each, index) => {
      const asItCame = each.isSorted ? (each.isText ? "ascending" : "descending") : null;
      this.headings[index].ariaSort = !column ? asItCame : each === column ? direction : null;
    });
    this.arrange();
  }

  // In a tree, siblings are sorted among themselves, and a match keeps the rows that it is under.
  arrange() {
    const wanted = this.filter.value.toLowerCase();
    const kept = this.searched.map((text) => text.includes(wanted));
    const children = new Map([[-1, []]]);
    for (let row = kept.length - 1; row >= 0; --row) {
      if (!kept[row]) continue;
      const parent = this.parents[row];
      if (parent >= 0) kept[parent] = true;
      if (!children.has(parent)) children.set(parent, []);
      children.get(parent).push(row);
    }
    this.order = [];
    for (const pending = [-1]; pending.length > 0; ) {
      const row = pending.pop();
      if (row >= 0) this.order.push(row);
      const lastFirst = children.get(row) ?? [];
      if (this.compare) lastFirst.sort((a, b) => this.compare(b, a));
      for (const child of lastFirst) pending.push(child);
    }
    const all = plural(kept.length, "row");
    this.count.textContent = wanted ? `${this.order.length} of ${all}; totals are of all` : all;
    this.body.replaceChildren();
    this.frame.scrollTop = 0;
    this.addRows();
    if (this.body.firstChild) this.body.firstChild.tabIndex = 0;
  }

  addRowsInSight() {
    const { scrollTop, clientHeight, scrollHeight } = this.frame;
    if (scrollTop + 2 * clientHeight > scrollHeight) this.addRows();
  }

  addRows() {
    const made = this.body.rows.length;
    for (const row of this.order.slice(made, made + ROWS_AT_ONCE)) {
      const focus = ({ target }) => {
        makeTabStop(this.body, target);
        this.onRow?.(row);
      };
      this.body.append(element("tr", { class: this.toneOf?.(row), tabindex: -1, ...this.marking(row), focusin: focus }, this.cells(row)));
    }
  }

  // Listeners for an element that stands for the row. The marked row is the last that was pointed at
  // or focused, and a chart that sets `onMark` hears of it.
  marking(row) {
    const mark = (marked) => {
      if (!this.onMark) return;
      this.body.querySelector(".marked")?.classList.remove("marked");
      this.body.rows[this.order.indexOf(marked)]?.classList.add("marked");
      this.onMark(marked);
    };
    return {
      pointerenter: () => mark(row),
      pointerleave: () => mark(this.focused),
      focus: () => mark((this.focused = row)),
      blur: () => mark((this.focused = undefined)),
    };
  }

  // Scrolls to the row and focuses it, though the filter hides it or it has no element yet.
  reveal(row) {
    if (!this.order.includes(row)) {
      this.filter.value = "";
      this.arrange();
    }
    const place = this.order.indexOf(row);
    while (this.body.rows.length <= place) this.addRows();
    this.body.rows[place].focus({ preventScroll: true });
    this.body.rows[place].scrollIntoView({ block: "nearest" });
  }

  cells(row) {
    return this.columns.map((column) => {
      const content = column.draw ? column.draw(row) : column.cells[row];
      const title = column.isText && content.trimStart();
      return element("td", { class: this.kindOf(column), title }, content);
    });
  }
}

