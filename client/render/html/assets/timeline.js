// The inferences in the order of time, each as a bar that is as tall as it was slow, on a log scale.

function inferenceDetails({ facts, layers }) {
  const headings = ["LAYER", "OP", "WALL", "BEYOND THE MEDIAN"];
  const kindOf = (column) => (column < 2 ? "text" : "number");
  return [
    element("dl", { class: "times" }, facts.map(([name, text]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, text)))),
    layers.length > 0 && element("table", {},
      element("thead", {}, element("tr", {}, headings.map((text, column) => element("th", { scope: "col", class: kindOf(column) }, text)))),
      element("tbody", {}, layers.map((cells) =>
        element("tr", {}, cells.map((text, column) => element("td", { class: kindOf(column) }, text)))))),
  ].filter(Boolean);
}

function timeline({ bars, all }) {
  const end = Math.max(...bars.map(({ start, wall }) => start + wall), 1);
  const walls = bars.map(({ wall }) => Math.log1p(wall));
  const [least, most] = [Math.min(...walls) - 0.7, Math.max(...walls)];
  const phases = [...new Set(bars.map(({ phase }) => phase))];
  const hueOf = (phase) => `hue${phases.indexOf(phase) % 8}`;
  const details = element("div", { class: "inference", "aria-live": "polite" });
  const choose = (index) => {
    makeTabStop(track, track.children[index]);
    details.replaceChildren(...inferenceDetails(bars[index]));
  };
  const track = element("div", {
    class: "timeline",
    keydown: onKeys({ ArrowLeft: (bar) => bar.previousSibling?.focus(), ArrowRight: (bar) => bar.nextSibling?.focus() }),
  }, bars.map(({ start, wall, phase }, index) => element("button", {
    class: hueOf(phase),
    tabindex: -1,
    title: `${phase} ${durationText(wall)}`.trim(),
    style: { left: percent(start / end), width: percent(wall / end), height: percent((walls[index] - least) / (most - least)) },
    click: () => choose(index),
    focus: () => choose(index),
  })));
  // A first inference is slow for reasons that need no search.
  const weight = (index) => (bars[index].first ? 0 : bars[index].wall);
  choose(bars.reduce((slowest, _, index) => (weight(index) > weight(slowest) ? index : slowest), 0));
  const count = bars.length < all ? `${all} inferences; each bar is the slowest of several` : plural(all, "inference");
  return element("section", { class: "card" },
    element("header", {}, element("h3", {}, "Inferences"), element("span", { class: "hint" }, `${count}. Click one.`),
      phases.filter(Boolean).map((phase) => element("span", { class: `key ${hueOf(phase)}` }, phase))),
    track,
    element("div", { class: "axis" }, [0, 0.5, 1].map((place) => element("span", {}, durationText(place * end)))),
    details);
}
