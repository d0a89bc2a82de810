// Each queue's colour and letters. The letters say the same as the colour, for those who cannot tell it.

import { h } from "./dom.js";
import { percent } from "./format.js";

// Dark and light take turns, neighbours are far apart in hue, and none is the red of a fault.
const colours = [
  "#2f6fde", "#f0ad2d", "#0a8466", "#e39ac4", "#6f4bc4", "#72c3ee", "#94582b", "#b4cf5e", "#1f6b8c", "#f5a383", "#a83a96", "#6fd6b8",
  "#6f7a12", "#b7a4f2", "#bd5b0c", "#9db8f5", "#3b7d23", "#e8d44f", "#4a52a8", "#7ed484", "#9c4667", "#d6b48c", "#0b7f8f",
];
const known = new WeakMap();

// colourOf goes by the name alone, so no other queue's coming or going changes it.
function colourOf(name) {
  const position = [...name].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) % colours.length, 0);
  return { fill: colours[position], ink: position % 2 === 0 ? "#fff" : "#172030" };
}

// marksOf returns a function from a queue's name to its {fill, ink, letters}. Only leaves hold jobs.
export function marksOf(overview) {
  if (!known.has(overview)) {
    const marks = new Map();
    const taken = new Set();
    for (const { name } of leavesOf(overview)) {
      const letters = lettersFor(name, taken);
      taken.add(letters);
      marks.set(name, { ...colourOf(name), letters });
    }
    known.set(overview, (name) => marks.get(name) ?? { ...colourOf(name), letters: "?" });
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

// painted is the style of what has a queue's colour.
export const painted = (mark) => ({ "--fill": mark.fill, "--ink": mark.ink });
export const swatch = (mark) => h("span.swatch", { style: painted(mark), "aria-hidden": true }, mark.letters);

// slices draws parts of a whole, side by side. Those of other queues than highlighted, if set, are faint.
export function slices(parts, markOf, highlighted) {
  return parts.map(({ queue, thousandths }) => h("span.slice", {
    class: highlighted && queue !== highlighted && "faint",
    style: { ...painted(markOf(queue)), "--size": percent(thousandths, 1000) },
  }, thousandths >= 450 && markOf(queue).letters));
}
