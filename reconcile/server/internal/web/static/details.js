// The panel that shows one node or one job.

import { chosen } from "./choices.js";
import { h } from "./dom.js";
import { detailsPath } from "./feed.js";
import { amount, gpuNeeds, joined, moment, number, quantity, resourceName, resourcesOf, words } from "./format.js";
import { tasksOf } from "./jobs.js";
import { describeGPU, gpu } from "./nodes.js";
import { badge, closeDetails, empty, link, nodeLink, openDetails, showJobs, table } from "./widgets.js";
import { windowsOfNode } from "./windows.js";

export function details(overview, answer) {
  const path = detailsPath();
  if (!path) return null;
  const isJob = path.startsWith("ui/");
  const { value, missing } = answer?.path === path ? answer : {};
  const title = isJob ? `Job ${chosen("job")}` : `Node ${chosen("node")}`;
  return h("aside", { id: "details", tabindex: -1, "aria-label": title },
    h("header", h("h2", title), value?.simulated && badge("simulated"), value && badge(stateOf(value)), h("span.spacer"), h("button.button", { onclick: closeDetails }, "Close")),
    value ? h("div.content", { key: path }, isJob ? jobDetails(value) : nodeDetails(overview, value)) : empty(missing ?? "Loading…"));
}

// A ready node with a message takes no work. No job is ever "ready".
const stateOf = ({ state, message }) => (state === "ready" && message ? "unavailable" : state);
const facts = (pairs) => h("dl", pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]));
const jobLink = (id) => [link(id, () => openDetails({ job: id })), " "];

function jobDetails(job) {
  return [
    job.message && h("p.callout", job.reason && [h("strong", words(job.reason)), " · "], job.message),
    facts([
      ["Name", job.name], ["Queue", job.queue], ["User", job.user], ["Priority", String(job.priority)], ["Tasks", tasksOf(job)],
      ["Each task", !job.roles && amount(job.resources)], ["GPUs", gpuNeeds(job)],
      ["Submitted", moment(job.submitted_at)], ["Ended", job.ended_at && moment(job.ended_at)],
      ["Eviction due", job.due_eviction && `${moment(job.due_eviction.at)}, if it still runs: ${job.due_eviction.message}`],
    ]),
    job.roles ? job.roles.map(roleDetails) : [h("h3", "Command"), commandDetails(job)],
    job.tasks.length > 0 && [h("h3", "Tasks"), table(["Task", "State", "Node", "GPUs", "Notes"], job.tasks.map((task) => taskRow(job, task)))],
    job.placed > job.tasks.length && h("p.quiet", `These are the first ${job.tasks.length} of ${number(job.placed)}: clusterctl jobs ${job.id} lists all.`),
    job.reason && h("p.quiet", "For every cause, and when it may start: ", h("code", `clusterctl explain ${job.id}`)),
  ];
}

const commandDetails = ({ command, arguments_hidden }) => [
  h("pre", command), arguments_hidden && h("p.quiet", "Its arguments are shown only to those who may read its output."),
];

const roleDetails = (role) => [
  h("h3", `Role ${role.name}`, role.leader && " (leader)"),
  facts([["Tasks", number(role.replicas)], ["Each task", amount(role.resources)]]), commandDetails(role),
];

function taskName(job, index) {
  const role = job.roles?.findLast(({ first_task }) => first_task <= index);
  return role ? `${role.name}.${index - role.first_task}` : index;
}

function taskRow(job, task) {
  const notes = joined(task.ready && "ready", task.ready === false && (task.not_ready ? `not ready: ${task.not_ready}` : "not ready"),
    job.gpu_memory && task.charge?.gpu && `charged ${number(task.charge.gpu)} gpu`, task.attempt > 1 && `attempt ${task.attempt}`, task.exit_code !== null && `exit code ${task.exit_code}`,
    task.out_of_memory && "out of memory", task.message || (task.eviction && `evicted: ${task.eviction.message}`),
    ...Object.entries(task.ports).map(([name, port]) => `${name} on port ${port}`), task.usage && `uses ${amount(task.usage)}`,
    task.frozen && `frozen for ${task.frozen}`, task.folder && `folder ${task.folder}`,
    ...(task.earlier_folders ?? []).map(({ attempt, node, folder }) => `attempt ${attempt} had the folder ${folder} on ${node}`));
  return h("tr", { key: task.index }, h("td", taskName(job, task.index)), h("td", badge(task.state)),
    h("td", nodeLink(task.node, task.simulated)), h("td", task.gpus.join(", ")), h("td.wraps", notes));
}

function nodeDetails(overview, node) {
  const drain = node.drain && joined(node.drain.reason, `by ${node.drain.by}`, moment(node.drain.at));
  const share = (resource) => `${quantity(resource, node.allocated[resource] ?? 0)} of ${quantity(resource, node.capacity[resource] ?? 0)}`;
  const cells = overview.nodes.find((other) => other.name === node.name)?.gpus.map((position) => overview.cells[position]) ?? [];
  const gpus = node.devices.filter((device) => device.type === "gpu");
  const showItsJobs = () => {
    closeDetails();
    showJobs({ on: node.name });
  };
  return [
    node.message && h("p.callout", node.message),
    facts([
      ["Drained", joined(drain, node.declared_drain && `by ${node.declared_drain}`)], ["Pool", node.pool], ["GPU type", node.gpu_type], ["Address", node.address],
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
