import { h } from "./dom.js";
import { joined, number, percent, quantity, resourceName, resourcesOf } from "./format.js";
import { leavesOf, marksOf, painted } from "./marks.js";
import { countGPUs } from "./stocks.js";

export function totals(overview) {
  const { capacity, allocated } = overview.status;
  return h("section", { id: "totals", "aria-label": "Totals" },
    resourcesOf(capacity, allocated).map((resource) => resourceTotal(overview, resource)), nodeTotal(overview.status), jobTotal(overview.status.jobs, overview.status.drifted_jobs));
}

function total(name, figure, unit, parts, whole, remark) {
  return h("div.card.total", { key: name }, h("h2.clipped", name), h("p.figure", h("strong", figure), " ", h("span.whole", unit)),
    h("div.meter", parts.filter((part) => part.size > 0).map(({ size, look, title, paint }) => h("span.slice", { class: look, title, style: { ...paint, "--size": percent(size, whole) } }))),
    h("p.remark", remark));
}

function resourceTotal(overview, resource) {
  const capacity = overview.status.capacity[resource] ?? 0;
  const allocated = overview.status.allocated[resource] ?? 0;
  const parts = leavesOf(overview).map((queue) => {
    const size = [queue, ...queue.partitions].reduce((sum, share) => sum + (share.used[resource] ?? 0), 0);
    return { size, paint: painted(marksOf(overview)(queue.name)), title: `${queue.name}: ${quantity(resource, size)}` };
  });
  const remark = resource === "gpu" ? gpuRemark(overview) : capacity > 0 && `${Math.round((100 * allocated) / capacity)}% allocated`;
  const idle = resource === "gpu" && { size: capacity - allocated - countGPUs(overview.stocks, "free"), look: "idle", title: "reserved or unavailable" };
  return total(resourceName(resource), quantity(resource, allocated), `of ${quantity(resource, capacity)}`, [...parts, idle], capacity, remark);
}

// gpuRemark counts a partition's free GPUs apart, since only some queues can get them.
function gpuRemark(overview) {
  const { stocks } = overview;
  const shared = stocks.filter((stock) => !stock.partition);
  return joined(`${number(countGPUs(shared, "free"))} free`, tally({
    "more in partitions": countGPUs(stocks.filter((stock) => stock.partition), "free"),
    reserved: countGPUs(stocks, "reserved"), unavailable: countGPUs(stocks, "unavailable"), excluded: countExcluded(overview),
  }));
}

function countExcluded({ nodes, cells }) {
  return nodes.reduce((sum, node) => sum + node.gpus.filter((position) => cells[position].excluded).length, 0);
}

function nodeTotal({ nodes, unavailable_nodes: unavailable, simulated_nodes: simulated }) {
  const { ready = 0, draining = 0, drained = 0, lost = 0 } = nodes;
  const all = ready + draining + drained + lost;
  const parts = [{ size: ready - unavailable, look: "good" }, { size: unavailable + draining + drained, look: "wary" }, { size: lost, look: "bad" }];
  return total("Nodes", number(ready - unavailable), `of ${number(all)} ready`, parts, all,
    tally({ unavailable, draining, drained, lost, simulated }) || (all > 0 ? "all take work" : "none has joined"));
}

function jobTotal({ running = 0, pending = 0, ...ended }, drifted) {
  const finished = Object.values(ended).reduce((sum, value) => sum + value, 0);
  return total("Jobs", number(running), "running", [{ size: running, look: "good" }, { size: pending, look: "wary" }], running + pending,
    joined(`${number(pending)} pending`, tally({ finished, drifted })));
}

const tally = (counts) => joined(...Object.entries(counts).map(([word, value]) => value > 0 && `${number(value)}\u00a0${word}`));
