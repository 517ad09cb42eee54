// The nested ops as boxes, each under the op around it and as wide as its count.

const MOST_LEVELS = 48; // under the box that is zoomed to
const NARROWEST_BOX = 1 / 250; // as shares of the picture's width
const NARROWEST_GROUP = 1 / 25;

// The root of the tree for one measure. An op is at least as wide as those in it, which matters
// where it has no count of its own or counts are scaled.
function sizedTree(icicle, measure, ops) {
  const root = { name: icicle.isFiltered ? "chosen ops" : "all ops", size: 0, children: [] };
  const above = [root];
  const nodes = icicle.nodes.map(([depth, op], index) => {
    const [size, text] = measure.sizes[index] ?? [0, "n/a"];
    const node = { index, op, name: ops[op].name, size, text, parent: above[depth], children: [] };
    node.parent.children.push(node);
    return (above[depth + 1] = node);
  });
  for (const node of [root, ...nodes].reverse()) {
    node.children = node.children.filter((child) => child.size > 0).sort((a, b) => b.size - a.size);
    node.size = Math.max(node.size, node.children.reduce((sum, child) => sum + child.size, 0));
  }
  return { root, nodes };
}

// Children that are too narrow to see share boxes, which can be zoomed to like any other.
function visibleChildren(node, whole) {
  const runs = [];
  for (const child of node.children) {
    const last = runs.at(-1);
    if (last?.isNarrow && last.size < whole * NARROWEST_GROUP) {
      last.children.push(child);
      last.size += child.size;
    } else {
      runs.push({ isNarrow: child.size < whole * NARROWEST_BOX, size: child.size, children: [child] });
    }
  }
  return runs.map(({ size, children }) => children.length === 1 ? children[0]
    : { isGroup: true, name: plural(children.length, "op"), size, children, parent: node });
}

// Ops of one type share a colour.
function hueOf(op) {
  let hash = 0;
  for (const character of (op.type || op.name).slice(0, 64)) hash = (31 * hash + character.codePointAt(0)) % 1009;
  return hash % 8;
}

// Under "layer4", "layer4.0.conv1" is "0.conv1": the start is what a narrow box would show.
function labelOf({ name, parent }) {
  const rest = parent && name.startsWith(parent.name) ? name.slice(parent.name.length) : "";
  return /^[./:]+(.+)/.exec(rest)?.[1] ?? name;
}

class Icicle {
  constructor(icicle, ops, showOp) {
    Object.assign(this, { icicle, ops, showOp });
    this.picture = element("div", {
      class: "icicle", role: "group", "aria-label": "Nested ops",
      keydown: onKeys({
        ArrowLeft: (box) => this.step(box, -1),
        ArrowRight: (box) => this.step(box, 1),
        ArrowUp: (box) => this.placed.get(box).above?.focus(),
        ArrowDown: (box) => [...this.placed].find(([, { above }]) => above === box)?.[0].focus(),
        Escape: () => this.zoomTo(this.zoomed.parent ?? this.zoomed),
      }),
    });
    this.status = element("p", { class: "status" });
    this.caveat = element("span", { class: "caveat" });
    const choice = element("select", { change: () => this.sizeBy(choice.selectedIndex) },
      icicle.measures.map(({ name, sizes, reason }) =>
        element("option", { disabled: !sizes, title: reason }, sizes ? name : `${name} (unavailable)`)));
    const usable = icicle.measures[icicle.chosen].sizes ? icicle.chosen : icicle.measures.findIndex(({ sizes }) => sizes);
    choice.selectedIndex = usable;
    this.card = element("section", { class: "card" },
      element("header", {}, element("h3", {}, "Nested ops"), this.caveat, element("label", {}, "Width", choice)),
      element("div", { class: "frame" }, this.picture), this.status,
      element("p", { class: "hint" }, "Click or Enter zooms in, Esc zooms out, and the arrow keys move."));
    if (usable >= 0) this.sizeBy(usable);
  }

  sizeBy(index) {
    this.measure = this.icicle.measures[index];
    const { root, nodes } = sizedTree(this.icicle, this.measure, this.ops);
    const uncounted = this.measure.sizes.filter((size) => !size).length;
    const caveats = [...this.measure.methods, uncounted && `not counted for ${plural(uncounted, "op")}`];
    this.caveat.textContent = caveats.filter(Boolean).join(", ");
    const kept = nodes[this.zoomed?.index];
    this.root = root;
    this.draw(kept?.size > 0 ? kept : root);
  }

  describe(node) {
    const isRough = this.measure.methods.some((method) => method !== "simulated");
    const share = `${isRough ? "~" : ""}${((100 * node.size) / this.root.size).toFixed(1)}% of ${this.root.name}`;
    if (node === this.root) return `${node.name}, by ${this.measure.name}`;
    return node.isGroup ? `${node.name}: ${share}` : `${node.name}: ${node.text} ${this.measure.name}, ${share}`;
  }

  draw(zoomed) {
    this.zoomed = zoomed;
    this.placed = new Map();
    this.levels = [];
    if (this.root.size === 0) {
      const counted = this.measure.sizes.some((size) => size);
      this.picture.replaceChildren(element("p", { class: "empty" },
        `${this.measure.name} ${counted ? "came to 0 in every op that counted it" : "was not counted in any op"}.`));
      this.picture.style.setProperty("--levels", 4);
      this.status.textContent = "";
      return;
    }
    this.picture.replaceChildren();
    const around = [];
    for (let node = zoomed.parent; node; node = node.parent) around.unshift(node);
    let above;
    around.forEach((node, level) => (above = this.addBox(node, level, 0, 1, above, "around")));
    this.addSubtree(zoomed, around.length, 0, above, around.length + MOST_LEVELS);
    this.picture.style.setProperty("--levels", this.levels.length);
    this.zoomedBox = this.levels[around.length][0];
    this.zoomedBox.tabIndex = 0;
    this.status.textContent = this.describe(zoomed);
  }

  addSubtree(node, level, left, above, lastLevel) {
    const whole = this.zoomed.size;
    const box = this.addBox(node, level, left, node.size / whole, above, "");
    const isClosed = node !== this.zoomed && (node.isGroup || node.size < whole * NARROWEST_BOX);
    if (isClosed || level === lastLevel) return;
    for (const child of visibleChildren(node, whole)) {
      this.addSubtree(child, level + 1, left, box, lastLevel);
      left += child.size / whole;
    }
  }

  addBox(node, level, left, width, above, kind) {
    const op = this.ops[node.op];
    const text = this.describe(node);
    const box = element("button", {
      class: `box ${kind} ${op ? `hue${hueOf(op)}` : ""}`, tabindex: -1, title: text, "aria-label": text,
      style: { top: `calc(${level} * var(--level))`, left: percent(left), width: percent(width) },
      click: () => this.zoomTo(node),
      pointerenter: () => (this.status.textContent = text),
      focus: () => {
        makeTabStop(this.picture, box);
        this.status.textContent = text;
        if (op) this.showOp(node.op);
      },
    }, element("span", {}, element("bdi", {}, node === this.zoomed ? node.name : labelOf(node)), op && element("small", {}, node.text)));
    this.placed.set(box, { level, above });
    (this.levels[level] ??= []).push(box);
    this.picture.append(box);
    return box;
  }

  zoomTo(node) {
    this.draw(node);
    this.zoomedBox.focus();
  }

  step(box, by) {
    const neighbours = this.levels[this.placed.get(box).level];
    neighbours[neighbours.indexOf(box) + by]?.focus();
  }
}

