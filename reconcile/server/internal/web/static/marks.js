// Each queue's colour and letters. The letters say the same as the colour, for those who cannot tell it.

import { h } from "./dom.js";
import { percent } from "./format.js";

export const colourCount = 10;
const known = new WeakMap();

// marksOf returns a function from a queue's name to its {colour, letters}. Only leaves hold jobs.
export function marksOf(overview) {
  if (!known.has(overview)) {
    const marks = new Map();
    const taken = new Set();
    for (const { name } of leavesOf(overview)) {
      const letters = lettersFor(name, taken);
      taken.add(letters);
      marks.set(name, { colour: marks.size % colourCount, letters });
    }
    known.set(overview, (name) => marks.get(name) ?? { colour: colourCount, letters: "?" });
  }
  return known.get(overview);
}

export function leavesOf(overview) {
  const parents = new Set(overview.queues.map((queue) => queue.parent));
  return overview.queues.filter((queue) => !parents.has(queue.name));
}

function lettersFor(name, taken) {
  const [first, ...rest] = name.replace(/[._-]/g, "");
  const candidates = ["", rest.at(-1) ?? "", ...rest].map((second) => first.toUpperCase() + second.toLowerCase());
  return candidates.find((letters) => !taken.has(letters)) ?? `#${taken.size}`;
}

export const swatch = (mark) => h("span.swatch", { class: `colour-${mark.colour}`, "aria-hidden": true }, mark.letters);

// slices draws parts of a whole, side by side. Those of other queues than highlighted, if set, are faint.
export function slices(parts, markOf, highlighted) {
  return parts.map(({ queue, thousandths }) => h("span.slice", {
    class: `colour-${markOf(queue).colour}` + (highlighted && queue !== highlighted ? " faint" : ""),
    style: { "--size": percent(thousandths, 1000) },
  }, thousandths >= 450 && markOf(queue).letters));
}
