// The panel of one job.

import { cancel } from "./cancel.js";
import { h } from "./dom.js";
import { answerTo, aside } from "./feed.js";
import { amount, count, duration, gpuNeeds, joined, minute, moment, number, timeOfDay, words } from "./format.js";
import { tasksOf } from "./jobs.js";
import { output, showOutput } from "./output.js";
import { badge, facts, link, nodeLink, table } from "./widgets.js";

// An explanation makes the server copy its state, so it is asked for seldom: sooner only if its estimate has passed.
const explainEvery = 60_000;
const explainAtMostEvery = 5000;

export function jobDetails(job, viewer) {
  const states = Object.entries(job.task_states);
  const placed = states.reduce((sum, [, tasks]) => sum + tasks, 0);
  return [
    job.message && h("p.callout", job.reason && [h("strong", words(job.reason)), " · "], job.message),
    job.reason && outlook(job),
    facts([
      ["Name", job.name], ["Queue", job.queue], ["User", job.user], ["Priority", String(job.priority)], ["Tasks", tasksOf(job)],
      ["Each task", !job.roles && amount(job.resources)], ["GPUs", gpuNeeds(job)],
      ["Submitted", moment(job.submitted_at)], ["Ended", job.ended_at && moment(job.ended_at)],
      ["Eviction due", job.due_eviction && `${moment(job.due_eviction.at)}, if it still runs: ${job.due_eviction.message}`],
    ]),
    cancel(job, viewer),
    job.roles ? job.roles.map(roleDetails) : [h("h3", "Command"), commandDetails(job)],
    output(job, viewer, taskName),
    job.tasks.length > 0 && [
      h("h3", "Tasks ", placed > 1 && h("span.tally", joined(...states.map(([state, tasks]) => `${number(tasks)} ${words(state)}`)))),
      table(["Task", "State", "Node", "GPUs", "Notes"], job.tasks.map((task) => taskRow(job, task))),
    ],
    placed > job.tasks.length && h("p.quiet", `These are ${job.tasks.length} of ${number(placed)}, failures first: clusterctl jobs ${job.id} lists all.`),
  ];
}

// outlook is a waiting job's place in line, and when it may start. A new reason asks again at once.
function outlook(job) {
  const path = `v1/jobs/${job.id}/explain#${job.reason}`;
  const holdsFor = 1000 * (answerTo("explanation", path).value?.wait?.estimate.seconds ?? Infinity);
  const { value, missing, heardAt } = aside("explanation", path, Math.min(explainEvery, Math.max(explainAtMostEvery, holdsFor)));
  const wait = value?.wait;
  if (!wait) return !value && h("p.quiet", missing ? `Its place in line is not known: ${missing}.` : "Working out its place in line…");
  const { at, seconds, message } = wait.estimate;
  const left = 1000 * seconds - (Date.now() - heardAt);
  const start = seconds === undefined ? "no estimate" : left < 1000 ? `was expected at ${timeOfDay(at)}` : `in about ${duration(left, Math.round)}, at ${minute(at)}`;
  const nodes = [...wait.ruled_out.map(({ nodes, cause }) => `${count(nodes, "node")}: ${cause}`), `${count(wait.nodes_with_room, "node")}: room for a task`];
  return h("div", { id: "outlook" }, facts([
    ["In line", wait.place > 0 && `${number(wait.place)} of ${count(wait.waiting_jobs, "waiting job")} in its queue`],
    ["Start", [h("strong", start), h("div.quiet", message)]],
    ["Room kept", wait.reserved_nodes.length > 0 && `on ${count(wait.reserved_nodes.length, "node")}`],
    ["Nodes", wait.nodes > 0 && nodes.map((line) => h("div", line))], ["As of", timeOfDay(heardAt)],
  ]));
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
  const offersOutput = job.may_read_output && job.tasks.length > 1 && !task.simulated;
  return h("tr", { key: task.index }, h("td", taskName(job, task.index)), h("td", badge(task.state)),
    h("td", nodeLink(task.node, task.simulated)), h("td", task.gpus.join(", ")),
    h("td.wraps", notes, offersOutput && [notes && " · ", link("output", () => showOutput(task))]));
}
