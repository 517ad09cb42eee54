// A table's rows as points under the machine's roofs: FLOPs per byte against GFLOP/s, on log scales.

const NAMED_POINTS = 8;
const BOUNDS = ["compute", "memory", "latency", "overhead"];

function figureText(figure) {
  return String(Number(figure.toPrecision(3)));
}

// It holds the figures with a margin, and spans at least two powers of ten, growing downwards.
function logAxis(figures) {
  const logs = figures.map(Math.log10);
  const margin = 0.15 + 0.05 * (Math.max(...logs) - Math.min(...logs));
  const last = Math.max(...logs) + margin;
  const first = Math.min(Math.min(...logs) - margin, last - 2.1);
  const ticksFor = (most) => {
    const step = Math.ceil((last - first) / most);
    const ticks = [];
    for (let power = Math.ceil(first); power <= last; power += step)
      ticks.push(power >= -3 && power <= 4 ? String(Number(`1e${power}`)) : `1e${power}`);
    return ticks;
  };
  return { least: 10 ** first, most: 10 ** last, ticksFor, placeOf: (figure) => (Math.log10(figure) - first) / (last - first) };
}

class Roofline {
  constructor(chart, table) {
    Object.assign(this, { chart, table });
    const { points, compute, memory } = chart;
    this.peak = Math.max(...compute.map(({ gflops }) => gflops));
    const ridges = memory.map(({ gbps }) => this.peak / gbps);
    this.x = logAxis([...points.map(({ intensity }) => intensity), Math.min(...ridges) / 3, Math.max(...ridges) * 3]);
    this.y = logAxis([...points, ...compute].map(({ gflops }) => gflops));
    this.svg = shape("svg", { role: "img", "aria-label": `Roofs: ${this.roofs().map(({ text }) => text).join(", ")}` });
    this.tip = element("div", { class: "tip", hidden: true });
    this.unlabelled = element("p", { class: "hint" });
    this.buttons = new Map(points.map((point, rank) => [point.row, this.button(point, rank)]));
    const leftToRight = [...points].sort((a, b) => a.intensity - b.intensity || a.gflops - b.gflops);
    this.group = element("div", {
      class: "points", role: "group", "aria-label": "Rows on the roofline",
      keydown: onKeys({ ArrowLeft: (it) => it.previousSibling?.focus(), ArrowRight: (it) => it.nextSibling?.focus() }),
    }, leftToRight.map(({ row }) => this.buttons.get(row)));
    this.buttons.get(points[0].row).tabIndex = 0;
    this.plot = element("div", { class: "plot" }, this.svg, this.group, this.tip);
    new ResizeObserver(() => this.draw()).observe(this.plot);
    table.onMark = (row) => this.mark(row);
  }

  // The points come the longest first. Their areas follow their times, down to a size that can be hit.
  radiusOf({ wall }) {
    return Math.max(13 * Math.sqrt(wall / this.chart.points[0].wall), 3.5);
  }

  linesOf({ name, intensity, gflops, wall, isEstimated, limit, kernel }) {
    const mark = isEstimated ? "~" : "";
    return [name, `${mark}${figureText(gflops)} GFLOP/s at ${figureText(intensity)} FLOP/B, in ${mark}${durationText(wall)}`,
      limit, kernel && `kernel: ${kernel}`].filter(Boolean);
  }

  button(point, rank) {
    const size = `${2 * this.radiusOf(point)}px`;
    return element("button", {
      class: `point ${point.bound ?? ""}`, tabindex: -1, "aria-label": this.linesOf(point).join(". "),
      style: { left: percent(this.x.placeOf(point.intensity)), top: percent(1 - this.y.placeOf(point.gflops)), width: size, height: size, zIndex: rank },
      ...this.table.marking(point.row),
      focusin: ({ target }) => makeTabStop(this.group, target),
      click: () => this.table.reveal(point.row),
    });
  }

  mark(row) {
    this.group.querySelector(".marked")?.classList.remove("marked");
    const point = this.chart.points.find((each) => each.row === row);
    this.tip.hidden = !point;
    if (!point) return;
    this.buttons.get(row).classList.add("marked");
    this.tip.replaceChildren(...this.linesOf(point).map((line, index) => element("p", { class: index === 0 && "name" }, line)));
    const { x, y } = this.placeOf(point.intensity, point.gflops);
    const away = this.radiusOf(point) + 8;
    const { offsetWidth, offsetHeight } = this.tip;
    this.tip.style.left = `${Math.max(0, Math.min(x - offsetWidth / 2, this.plot.clientWidth - offsetWidth))}px`;
    this.tip.style.top = `${y + away + offsetHeight > this.plot.clientHeight ? y - away - offsetHeight : y + away}px`;
  }

  placeOf(intensity, gflops) {
    return { x: this.plot.clientWidth * this.x.placeOf(intensity), y: this.plot.clientHeight * (1 - this.y.placeOf(gflops)) };
  }

  // Each goes from the chart's edge to the last roof of the other kind.
  roofs() {
    const fastest = Math.max(...this.chart.memory.map(({ gbps }) => gbps));
    return [
      ...[...this.chart.compute].sort((a, b) => b.gflops - a.gflops).map(({ name, gflops, isBest }) => ({
        kind: isBest ? "compute" : "compute as-run", text: `${name} ${figureText(gflops)} GFLOP/s`,
        ends: [[this.x.most, gflops], [Math.max(gflops / fastest, this.x.least), gflops]],
      })),
      ...this.chart.memory.map(({ name, gbps }) => {
        const start = Math.max(this.x.least, this.y.least / gbps);
        return { kind: "memory", text: `${name} ${figureText(gbps)} GB/s`, ends: [[start, start * gbps], [this.peak / gbps, this.peak]] };
      }),
    ];
  }

  drawAxes(width, height) {
    for (const tick of this.x.ticksFor(width / 50)) {
      const { x } = this.placeOf(Number(tick), 1);
      this.svg.append(shape("line", { class: "grid", x1: x, x2: x, y1: 0, y2: height }), shape("text", { class: "tick x", x, y: height + 12 }, tick));
    }
    for (const tick of this.y.ticksFor(height / 30)) {
      const { y } = this.placeOf(1, Number(tick));
      this.svg.append(shape("line", { class: "grid", x1: 0, x2: width, y1: y, y2: y }), shape("text", { class: "tick y", x: -5, y }, tick));
    }
    this.svg.append(shape("text", { x: width / 2, y: height + 28 }, "FLOPs per byte"), shape("text", { x: -18, y: -14 }, "GFLOP/s"));
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.plot;
    this.svg.replaceChildren();
    if (width === 0) return;
    this.drawAxes(width, height);
    const roofs = this.roofs().map((roof) => ({ ...roof, from: this.placeOf(...roof.ends[0]), to: this.placeOf(...roof.ends[1]) }));
    for (const { kind, text, from, to } of roofs)
      this.svg.append(shape("line", { class: `roof ${kind}`, x1: from.x, y1: from.y, x2: to.x, y2: to.y }, shape("title", {}, text)));
    const dots = this.chart.points.map((point) => ({ ...this.placeOf(point.intensity, point.gflops), radius: this.radiusOf(point) }));
    const labels = new Labels(this.svg, { width, height }, dots, roofs);
    const crowded = roofs.filter((roof) => !labels.addAlong(roof.text, roof.kind, roof));
    this.unlabelled.textContent = crowded.length ? `Roofs without room for a label: ${crowded.map(({ text }) => text).join(", ")}.` : "";
    this.chart.points.slice(0, NAMED_POINTS).forEach(({ name }, rank) => {
      const letters = [...name];
      // In a cluster, nobody could tell whose name it is.
      const isAlone = dots.every(({ x, y }, other) => other === rank || Math.hypot(x - dots[rank].x, y - dots[rank].y) > dots[rank].radius);
      if (isAlone) labels.addBeside(letters.length > 24 ? `…${letters.slice(-23).join("")}` : name, "of-point", dots[rank]);
    });
  }
}

function rooflineCard(chart, table, isOpen) {
  const summary = element("summary", {}, element("h3", {}, "Roofline"),
    element("span", { class: "hint" }, `for ${plural(chart.threads, "thread")}`));
  const missing = element("p", { class: "missing" }, chart.missing);
  const card = (...content) => element("section", { class: "card roofline" }, element("details", { open: isOpen }, summary, content));
  if (chart.points.length === 0) return card(missing);
  const { plot, unlabelled } = new Roofline(chart, table);
  const keys = BOUNDS.filter((name) => chart.points.some(({ bound }) => bound === name));
  return card(plot, missing, unlabelled,
    element("p", { class: "hint" }, keys.map((name) => element("span", { class: `bound ${name}` }, name)),
      "A point's colour is its bound, and its area is its time. ",
      chart.compute.some(({ isBest }) => !isBest) && "A dashed roof is that of slower instructions that ran. ",
      "Click or Enter goes to a point's row, and Left and Right move."));
}

