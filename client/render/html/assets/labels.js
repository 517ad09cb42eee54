// Finds places for a chart's labels, so that none covers another. A label, which may slope, is taken
// for a row of discs.

const LABEL_RADIUS = 7.5;

function distanceToLine({ x, y }, { from, to }) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const along = Math.max(0, Math.min(1, ((x - from.x) * dx + (y - from.y) * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(x - from.x - along * dx, y - from.y - along * dy);
}

class Labels {
  // `dots` have x, y and a radius, and `lines` go from one place to another.
  constructor(svg, { width, height }, dots, lines) {
    Object.assign(this, { svg, width, height, dots, lines, taken: [] });
  }

  // `placesFor` gives, for the text's length, its possible middles and angles, the best first. A
  // label that is needed may cross lines and dots. Returns whether there was room.
  add(text, kind, placesFor, isNeeded) {
    const label = shape("text", { class: `label ${kind}` }, text);
    this.svg.append(label);
    const length = label.getComputedTextLength();
    const steps = Math.ceil(length / 4);
    const discsAt = ({ x, y, angle }) => Array.from({ length: steps + 1 }, (_, step) => {
      const along = (step / steps - 0.5) * length;
      return { x: x + along * Math.cos(angle), y: y + along * Math.sin(angle), radius: LABEL_RADIUS };
    });
    const misses = (others) => (disc) => others.every(({ x, y, radius }) => Math.hypot(x - disc.x, y - disc.y) >= radius + disc.radius);
    const isInside = ({ x, y, radius }) => x >= radius && x <= this.width - radius && y >= radius && y <= this.height - radius;
    const crossesNoLine = (disc) => this.lines.every((line) => distanceToLine(disc, line) >= disc.radius);
    const rules = [isInside, misses(this.taken), misses(this.dots), crossesNoLine];
    const places = placesFor(length);
    for (let kept = rules.length; kept >= (isNeeded ? 2 : rules.length); --kept) {
      const place = places.find((each) => rules.slice(0, kept).every((rule) => discsAt(each).every(rule)));
      if (!place) continue;
      label.setAttribute("transform", `translate(${place.x} ${place.y}) rotate(${(180 * place.angle) / Math.PI})`);
      this.taken.push(...discsAt(place));
      return true;
    }
    label.remove();
    return false;
  }

  // From the line's start on, and above it rather than below.
  addAlong(text, kind, { from, to }) {
    const span = Math.hypot(to.x - from.x, to.y - from.y);
    const [dx, dy] = [(to.x - from.x) / span, (to.y - from.y) / span];
    const angle = Math.atan(dy / dx);
    return this.add(text, kind, (length) => [1, -1].flatMap((side) => {
      const away = side * (LABEL_RADIUS + 1);
      const places = [];
      for (let along = length / 2; along <= span - length / 2; along += 8)
        places.push({ x: from.x + along * dx + away * Math.sin(angle), y: from.y + along * dy - away * Math.cos(angle), angle });
      return places;
    }), true);
  }

  addBeside(text, kind, { x, y, radius }) {
    const away = radius + LABEL_RADIUS + 0.5;
    return this.add(text, kind, (length) => [[away + length / 2, 0], [-away - length / 2, 0], [0, away], [0, -away]]
      .map(([right, down]) => ({ x: x + right, y: y + down, angle: 0 })), false);
  }
}

