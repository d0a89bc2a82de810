// The panel of one node.

import { windowsOfNode } from "./calendar.js";
import { h } from "./dom.js";
import { amount, joined, moment, number, quantity, resourceName, resourcesOf, words } from "./format.js";
import { describeGPU, gpu } from "./nodes.js";
import { closeDetails, facts, link, openDetails, showJobs, table } from "./widgets.js";

const jobLink = (id) => [link(id, () => openDetails({ job: id })), " "];

export function nodeDetails(overview, node) {
  const drain = node.drain && joined(node.drain.reason, `by ${node.drain.by}`, moment(node.drain.at));
  const share = (resource) => `${quantity(resource, node.allocated[resource] ?? 0)} of ${quantity(resource, node.capacity[resource] ?? 0)}`;
  const listed = overview.nodes.find((other) => other.name === node.name);
  const cells = listed?.gpus.map((position) => overview.cells[position]) ?? [];
  const gpus = node.devices.filter((device) => device.type === "gpu");
  const showItsJobs = () => {
    closeDetails();
    showJobs({ on: node.name });
  };
  return [
    listed?.state === "lost" && h("p.callout", h("strong", "Lost", listed.since && ` since ${moment(listed.since)}`), " · ", listed.note),
    node.message && h("p.callout", node.message),
    facts([
      [node.state === "lost" ? "Also drained" : "Drained", joined(drain, node.declared_drain && `by ${node.declared_drain}`)], ["Pool", node.pool], ["GPU type", node.gpu_type], ["Address", node.address],
      ...resourcesOf(node.capacity, node.allocated).map((resource) => [resourceName(resource), share(resource)]),
      ["Measured", amount(node.usage ?? {})], ["Tasks", [number(node.tasks), " ", node.tasks > 0 && link("Show their jobs", showItsJobs)]],
      ...node.providers.map((provider) => [`Provider ${provider.name}`, provider.error]),
    ]),
    windowsOfNode(node),
    node.lacks && [h("h3", "Its agent is of an older release"), facts(node.lacks.map(({ feature, effect }) => [`Lacks ${words(feature)}`, effect]))],
    node.devices.length > 0 && [h("h3", "Devices"), table(["Device", "Use", "Jobs"], node.devices.map((device) => deviceRow(overview, device, cells[gpus.indexOf(device)])))],
    h("h3", "Attributes"), facts(Object.entries(node.attributes).map(([name, value]) => [name, value || "(empty)"])),
  ];
}

// deviceRow has a cell only for a GPU that the overview knows of.
function deviceRow(overview, device, cell) {
  const excluded = device.excluded && device.reason;
  const use = cell ? describeGPU({ ...cell, excluded }) : joined(excluded && `excluded: ${excluded}`, device.allocated > 0 && "in use") || "free";
  const measured = joined(device.utilization !== undefined && `${Math.round(100 * device.utilization)}% busy`,
    device.memory_used !== undefined && `${quantity("memory", device.memory_used)} in use`);
  return h("tr", { key: `${device.type} ${device.id}` },
    h("td", h("div.branch", cell && gpu(overview, cell), `${device.type} ${device.index}`)),
    h("td.wraps", use, h("div.quiet", joined(device.id, device.exclusive && "exclusive compute mode", measured))), h("td", device.jobs.map(jobLink)));
}
