// All the nodes of a large cluster in one picture, where an element for each GPU would be too slow.

import { chosen } from "./choices.js";
import { h } from "./dom.js";
import { count, joined } from "./format.js";
import { marksOf } from "./marks.js";

const wantedHeight = 420;
const layouts = new WeakMap();

// minimap underlines the nodes of page, and calls pick with the position of one that is clicked.
export function minimap(overview, nodes, page, pick) {
  const pointedAt = ({ currentTarget, offsetX, offsetY }) => {
    const { columns, width, height } = layouts.get(currentTarget);
    return Math.floor(offsetY / height) * columns + Math.min(columns - 1, Math.floor(offsetX / width));
  };
  return h("div.minimap", h("canvas", {
    role: "img", "aria-label": `A map of ${count(nodes.length, "node")}. The list that follows has the same, a page at a time.`,
    drawn: (canvas) => draw(canvas, overview, nodes, page),
    onclick: (event) => nodes[pointedAt(event)] && pick(pointedAt(event)),
    onmousemove: (event) => {
      const node = nodes[pointedAt(event)];
      event.currentTarget.title = node ? joined(node.name, node.simulated && "simulated", node.state) : "";
    },
  }));
}

function layOut(room, total) {
  const proportion = 3.2;
  const columns = Math.max(1, Math.floor(room / Math.min(64, Math.max(10, Math.sqrt((room * wantedHeight * proportion) / total)))));
  const width = room / columns;
  return { columns, width, height: Math.max(4, Math.round(width / proportion)) };
}

function draw(canvas, overview, nodes, page) {
  const style = getComputedStyle(canvas);
  const colour = (name) => pixelOf(style.getPropertyValue(`--${name}`));
  const room = canvas.clientWidth;
  const look = [overview.taken_at, room, devicePixelRatio, colour("card"), page.first, ...["find", "pool", "condition", "tenant"].map(chosen)].join("\n");
  if (room === 0 || layouts.get(canvas)?.look === look) return;
  const layout = layOut(room, nodes.length);
  layouts.set(canvas, { ...layout, look });
  canvas.width = Math.round(room * devicePixelRatio);
  canvas.height = Math.ceil(nodes.length / layout.columns) * layout.height * devicePixelRatio;
  const [markOf, tenant] = [marksOf(overview), chosen("tenant")];
  const colours = {
    free: colour("card"), outline: colour("line-strong"), withheld: colour("track"), dash: colour("quiet"),
    unavailable: colour("wary"), excluded: colour("bad"), mark: colour("text"),
  };
  const queueColours = new Map(overview.queues.map(({ name }) => [name, tenant && name !== tenant ? colours.outline : pixelOf(markOf(name).fill)]));
  colours.of = (queue) => queueColours.get(queue) ?? colours.outline;
  const image = new ImageData(canvas.width, canvas.height);
  const fill = brush(image);
  nodes.forEach((node, index) => {
    const [x, y] = [(index % layout.columns) * layout.width, Math.floor(index / layout.columns) * layout.height];
    const cells = node.gpus.length > 0 ? node.gpus.map((position) => overview.cells[position]) : [{ parts: node.cpu, unavailable: node.state !== "ready" }];
    const width = (layout.width - 2) / cells.length;
    const height = layout.height - (layout.height > 6 ? 2 : 1);
    cells.forEach((cell, position) => drawCell(fill, colours, cell, { x: x + position * width, y, width, height }));
    if (index >= page.first && index < page.first + page.length) fill(colours.mark, x, y + height, layout.width, 1);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// pixelOf takes a colour as "#rrggbb".
function pixelOf(colour) {
  const channels = colour.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
}

// brush returns a function that fills a rectangle of an image. That is many times as fast as fillRect.
function brush(image) {
  const pixels = new Uint32Array(image.data.buffer);
  const [scale, stride] = [devicePixelRatio, image.width];
  return (pixel, x, y, width, height) => {
    const [left, right, bottom] = [Math.round(x * scale), Math.round((x + width) * scale), Math.round((y + height) * scale)];
    for (let row = Math.round(y * scale); row < bottom; row++) {
      for (let column = left; column < right; column++) pixels[row * stride + column] = pixel;
    }
  };
}

// drawCell has the looks of the key. Cells too narrow for a gap run together, with no line between them.
function drawCell(fill, colours, cell, { x, y, width, height }) {
  const side = width > 5 ? 1 : 0;
  width -= side;
  const dash = (colour, inset) => fill(colour, x + inset, y + height / 3, width - 2 * inset, height / 3);
  if (cell.excluded) return fill(colours.excluded, x, y, width, height);
  if (cell.withheld) {
    fill(colours.withheld, x, y, width, height);
    dash(colours.dash, width / 4);
  } else if (cell.unavailable) {
    dash(colours.unavailable, 0);
  } else {
    fill(colours.outline, x, y, width, height);
    fill(colours.free, x + side, y + 1, width - 2 * side, height - 2);
  }
  for (const { queue, thousandths } of cell.parts) {
    fill(colours.of(queue), x, y, (width * thousandths) / 1000, height);
    x += (width * thousandths) / 1000;
  }
}
