// Shows the page's data, block by block.

function insertAfter(columns, isBefore, column) {
  const at = columns.findLastIndex(isBefore) + 1;
  return [...columns.slice(0, at), column, ...columns.slice(at)];
}

// The table, under its roofline if it has one.
function tableWithRoofline(block, options) {
  const table = new Table(block, options);
  return block.roofline ? element("div", {}, rooflineCard(block.roofline, table, page.explains), table.card) : table.card;
}

function opsWithPictures(block) {
  const { ops, rowOps, icicle } = block;
  const panel = distributionPanel();
  const showOp = (op) => panel.show(ops[op]);
  showOp(rowOps.find(Boolean)?.op ?? icicle.nodes[0][1]);
  // A row of some of an op's calls, such as those of one shape, has no distribution of its own.
  const drawnOp = (row) => {
    const op = rowOps[row]?.hasAllCalls && ops[rowOps[row].op];
    return op?.bins && op.calls > 1 && op;
  };
  const spread = { heading: "SPREAD", draw: (row) => drawnOp(row) && sparkline(drawnOp(row)) };
  const columns = rowOps.some((_, row) => drawnOp(row))
    ? insertAfter(block.columns, ({ heading }) => heading.startsWith("WALL "), spread) : block.columns;
  const table = tableWithRoofline({ ...block, columns }, { onRow: (row) => rowOps[row] && showOp(rowOps[row].op) });
  return [element("div", { class: "pictures" }, new Icicle(icicle, ops, showOp).card, panel.card),
    ...withGroupings(table, block.groupings)];
}

// Buttons that put another table in the card's place. The first grouping is the card's own.
function withGroupings(card, groupings) {
  if (groupings.length < 2) return [card];
  const cards = [card];
  let shown = card;
  const buttons = groupings.map(({ name, table }, index) => element("button", {
    "aria-pressed": String(index === 0),
    click: () => {
      cards[index] ??= tableWithRoofline(table);
      const [was, comes] = [shown, cards[index]].map((each) => each.querySelector("details"));
      if (was && comes) comes.open = was.open;
      shown.replaceWith(cards[index]);
      shown = cards[index];
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
    },
  }, name));
  return [element("div", { class: "groupings", role: "group", "aria-label": "Group the rows" },
    element("span", { class: "hint" }, "Rows by"), buttons), card];
}

function rowsWithChanges(block) {
  const { column, toneOf } = changeBars(block.bars);
  const columns = insertAfter(block.columns, ({ isText }) => isText, column);
  const { card } = new Table({ ...block, columns }, { toneOf });
  card.append(element("p", { class: "hint" }, "EFFECT is how far a row moved the whole, and the thin line is its noise."));
  return card;
}

const BLOCKS = {
  // Its fields are three spaces apart.
  title: ({ text }) => element("h2", {}, text.split("   ").map((field) => element("bdi", {}, field, " "))),
  note: ({ text }) => element("p", { class: "note" }, text),
  command: ({ text }) => element("pre", {}, text),
  gap: () => element("div", { class: "gap" }),
  verdict: ({ tone, lines }) => lines.length > 0 && element("div", { class: `verdict ${tone}` }, lines.map((line) => element("p", {}, line))),
  timeline,
  table: (block) => (block.icicle ? opsWithPictures(block) : block.bars ? rowsWithChanges(block) : tableWithRoofline(block)),
};

const page = JSON.parse(document.getElementById("data").textContent);
document.title = `opstat: ${page.title}`;
document.body.append(
  element("header", { class: "top" },
    element("h1", { title: page.title }, element("b", {}, "opstat"), " ", page.title),
    element("p", { class: "hint" }, page.facts.join(" · "))),
  element("main", {}, page.blocks.flatMap((block) => BLOCKS[block.kind](block))));
