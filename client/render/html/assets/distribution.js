// An op's wall times: a histogram on a log scale, large in a panel and small in a table's row.

// With digits enough to tell neighbouring edges apart.
function durationText(ns) {
  const [size, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : ns >= 1e3 ? [1e3, "us"] : [1, "ns"];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

// From a time to its place between 0 and 1. Times that hardly differ stay close together.
function timeAxis(op) {
  const first = Math.log1p(op.edges[0]);
  const last = Math.log1p(op.edges.at(-1));
  const span = Math.max(last - first, 0.4);
  const start = Math.max((first + last - span) / 2, 0);
  return {
    placeOf: (ns) => (Math.log1p(ns) - start) / span,
    timeAt: (place) => Math.expm1(start + place * span),
  };
}

function binsOf(op) {
  const { placeOf } = timeAxis(op);
  const most = Math.max(...op.bins);
  const bins = op.bins.map((calls, index) => {
    const [from, to] = op.edges.slice(index, index + 2);
    return { calls, from, to, left: placeOf(from), width: placeOf(to) - placeOf(from), height: calls / most };
  });
  return bins.filter((bin) => bin.calls > 0);
}

function sparkline(op) {
  const outline = binsOf(op).map(({ left, width, height }) => {
    const tall = Math.max(16 * height, 1.5);
    return `M${96 * left} 16v${-tall}h${96 * width}v${tall}z`;
  });
  const range = `${op.times[0][2]} to ${op.times.at(-1)[2]}`;
  return shape("svg", { class: "sparkline", viewBox: "0 0 96 16", role: "img" },
    shape("title", {}, range), shape("path", { d: outline.join("") }));
}

function histogram(op) {
  const { placeOf, timeAt } = timeAxis(op);
  const bars = binsOf(op).map((bin) => {
    const title = `${plural(bin.calls, "call")} from ${durationText(bin.from)} to ${durationText(bin.to)}`;
    const style = { left: percent(bin.left), width: percent(bin.width), height: percent(bin.height) };
    return element("div", { class: "bin", role: "img", title, style });
  });
  const marks = op.times
    .filter(([name]) => op.calls > 1 && (name === "p50" || name === "p99"))
    .map(([name, ns]) => element("div", { class: `mark ${name}`, style: { left: percent(placeOf(ns)) } },
      element("span", {}, name)));
  return [
    element("div", { class: "histogram" }, bars, marks),
    element("div", { class: "axis" }, [0, 0.5, 1].map((place) => element("span", {}, durationText(timeAt(place))))),
  ];
}

function timesList(op) {
  return element("dl", { class: "times" }, op.times.map(([name, , text]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, (op.isEstimated ? "~" : "") + text))));
}

function distributionPanel() {
  const body = element("div", { class: "distribution" });
  const show = (op) => {
    const calls = plural(op.calls, "call") + (op.isEstimated ? ", estimated" : "");
    const without = op.calls === 0 ? "No call of it has ended."
      : op.times ? "The report has no distribution for it." : "A simulation has no times.";
    body.replaceChildren(
      element("p", { class: "name", title: op.name }, op.name),
      element("p", { class: "hint" }, op.type && element("bdi", {}, op.type), op.type && " · ", calls),
      ...(op.bins ? histogram(op) : [element("p", { class: "empty" }, without)]),
      op.times ? timesList(op) : "");
  };
  const header = element("header", {}, element("h3", {}, "Wall time of a call"),
    element("span", { class: "hint" }, "with nested ops, log scale"));
  return { card: element("section", { class: "card" }, header, body), show };
}

