// A comparison's column of bars: how far each row moved the whole, with its noise as a whisker.

function changeBars(bars) {
  // Where some changes are clear, a noisy row's whisker is cut off so as not to dwarf them.
  const anyClear = bars.some((bar) => bar?.isClear);
  const reachOf = ({ change, noise, isClear }) => Math.abs(change) + (isClear || !anyClear ? noise : 0);
  const reach = bars.reduce((most, bar) => Math.max(most, bar ? reachOf(bar) : 0), 0);
  const placeOf = (amount) => 0.5 + 0.45 * Math.max(-1.1, Math.min(1.1, reach ? amount / reach : 0));
  const between = (from, to) => ({ left: percent(placeOf(from)), width: percent(placeOf(to) - placeOf(from)) });
  const toneOf = (row) => (!bars[row]?.isClear ? undefined : bars[row].isBetter ? "good" : "bad");
  const draw = (row) => {
    if (!bars[row]) return "";
    const { change, noise } = bars[row];
    return element("div", { class: "change", "aria-hidden": "true" },
      element("div", { class: "bar", style: between(Math.min(change, 0), Math.max(change, 0)) }),
      noise > 0 && element("div", { class: "whisker", style: between(change - noise, change + noise) }));
  };
  return { column: { heading: "EFFECT", values: bars.map((bar) => bar?.change ?? null), draw }, toneOf };
}

