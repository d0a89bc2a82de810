import { nextWindow } from "./calendar.js";
import { choose, chosen, chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { count, duration, joined, number } from "./format.js";
import { leavesOf, marksOf, slices, swatch } from "./marks.js";
import { minimap } from "./minimap.js";
import { badge, clipped, empty, menu, openDetails, pageOf, pager, search, section, toggle } from "./widgets.js";

const nodesPerPage = 60;
const maxKeyedQueues = 40;
const conditions = ["needs attention", "has free GPUs", "ready", "unavailable", "draining", "drained", "lost"];
// resting names the one tile that Tab stops at. The arrow keys reach the others.
let resting;

export function nodes(overview) {
  const matching = overview.nodes.filter(matcher(overview.cells));
  const [page, shown] = pageOf(matching, chosenPage("nodePage"), nodesPerPage);
  const pools = [...new Set(overview.nodes.map((node) => node.pool ?? ""))].sort();
  const stop = shown.find((node) => node.name === resting) ?? shown[0];
  const pick = (index) => openDetails({ node: matching[index].name, nodePage: Math.floor(index / nodesPerPage) });
  const tools = [
    search("find", "Name or GPU model", "nodePage"), pools.some(Boolean) && menu("pool", "Any pool", pools, "nodePage"),
    menu("condition", "Any state", conditions, "nodePage"),
  ];
  return section("nodes", "Nodes", tools, key(overview),
    matching.length > nodesPerPage && minimap(overview, matching, { first: page * nodesPerPage, length: shown.length }, pick),
    matching.length === 0 && empty(overview.nodes.length > 0 ? "No node passes these filters." : "No node has joined yet. Start one with clusterctl agent."),
    h("div.tiles", { onkeydown: moveFocus }, shown.map((node) => tile(overview, node, node === stop))),
    pager("nodePage", page, nodesPerPage, matching.length));
}

function matcher(cells) {
  const [text, pool, condition, queue] = [chosen("find").trim().toLowerCase(), chosen("pool"), chosen("condition"), chosen("tenant")];
  const has = (node, test) => node.gpus.some((position) => test(cells[position]));
  const isTenant = (part) => part.queue === queue;
  const meets = (node) => {
    if (condition === "needs attention") return node.state !== "ready" || has(node, (cell) => cell.excluded);
    if (condition === "has free GPUs") return has(node, (cell) => !cell.excluded && !cell.withheld && !cell.unavailable && cell.parts.length === 0);
    return !condition || node.state === condition;
  };
  return (node) => (!text || `${node.name} ${node.model ?? ""} ${node.gpu_type ?? ""}`.toLowerCase().includes(text)) && (!pool || node.pool === pool) && meets(node) &&
    (!queue || node.cpu.some(isTenant) || has(node, (cell) => cell.parts.some(isTenant)));
}

function key(overview) {
  const tenant = chosen("tenant");
  const busy = leavesOf(overview).filter((queue) => queue.running_jobs > 0).map((queue) => queue.name);
  const names = [...new Set([...busy.slice(0, maxKeyedQueues), tenant])].filter(Boolean);
  const sample = (cell, text) => h("span.sample", gpu(overview, { parts: [], ...cell }), text);
  return h("div.key.band",
    names.map((name) => toggle(name === tenant, () => choose({ tenant: name === tenant ? "" : name, nodePage: 0 }), swatch(marksOf(overview)(name)), name)),
    busy.length > maxKeyedQueues && h("span", `and ${count(busy.length - maxKeyedQueues, "more queue")}`),
    h("span.spacer"), overview.cells.length === 0 ? overview.nodes.length > 0 && "A bar shows a node's cores"
      : [sample({}, "free"), sample({ unavailable: true }, "unavailable"), sample({ withheld: true }, "withheld"), sample({ excluded: "not handed out" }, "excluded")]);
}

export function describeGPU({ parts, excluded, withheld, unavailable }) {
  const tenants = parts.map(({ queue, thousandths }) => (thousandths < 1000 ? `${number(thousandths / 1000)} ${queue}` : queue));
  return [excluded && `excluded: ${excluded}`, withheld && "withheld by limit or reserved", ...tenants].filter(Boolean).join(", ") || (unavailable ? "unavailable" : "free");
}

export function gpu(overview, cell) {
  const look = cell.excluded ? "excluded" : cell.withheld ? "withheld" : cell.unavailable && cell.parts.length === 0 && "unavailable";
  return h("span.gpu", { class: look, title: describeGPU(cell) }, slices(cell.parts, marksOf(overview), chosen("tenant")));
}

function tile(overview, node, isStop) {
  const cells = node.gpus.map((position) => overview.cells[position]);
  const faults = [...new Set(cells.map((cell) => cell.excluded).filter(Boolean))].join("; ");
  const cores = `${Math.round(node.cpu.reduce((sum, part) => sum + part.thousandths, 0) / 10)}% of its cores allocated`;
  const tenants = cells.length > 0 ? `GPUs: ${cells.map(describeGPU).join("; ")}` : joined(cores, ...node.cpu.map((part) => part.queue));
  const [isReady, simulated] = [node.state === "ready", node.simulated && "simulated"];
  const older = node.older_agent && "older agent";
  const lasted = node.since && `for ${duration(new Date(overview.taken_at) - new Date(node.since))}`;
  const note = joined(lasted, node.note, !isReady && simulated, faults, older, nextWindow(node));
  const properties = {
    key: node.name, class: node.state, tabindex: isStop ? 0 : -1, "data-node": node.name, "aria-current": node.name === chosen("node"),
    "aria-label": joined(node.name, simulated, node.state, node.note, older, nextWindow(node), tenants), onfocus: rest, onclick: () => openDetails({ node: node.name }),
  };
  return h("button.tile", properties,
    h("span.title", clipped("strong", node.name), isReady ? clipped("span.quiet", joined(simulated, node.gpu_type !== "other" && node.gpu_type || (node.model ?? node.pool))) : badge(node.state)),
    cells.length > 0 ? h("span.gpus", cells.map((cell) => gpu(overview, cell)))
      : h("span.gpu.cores", { title: tenants }, slices(node.cpu, marksOf(overview), chosen("tenant")), node.cpu.length === 0 && "no GPUs"),
    note && clipped(faults ? "span.note.fault" : "span.note", note));
}

function rest({ currentTarget: focused }) {
  resting = focused.dataset.node;
  for (const other of focused.parentNode.children) other.tabIndex = other === focused ? 0 : -1;
}

function moveFocus(event) {
  const tiles = [...event.currentTarget.children];
  const at = tiles.indexOf(event.target);
  const columns = tiles.filter((other) => other.offsetTop === tiles[0].offsetTop).length;
  const target = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: tiles.length - 1 }[event.key];
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  tiles[target]?.focus();
}
