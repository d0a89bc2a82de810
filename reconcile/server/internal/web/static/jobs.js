import { choose, chosen } from "./choices.js";
import { h } from "./dom.js";
import { chosenStage } from "./feed.js";
import { amount, count, gpuNeeds, joined, number, words } from "./format.js";
import { marksOf, swatch } from "./marks.js";
import { ago, answered, badge, clipped, empty, link, menu, nodeLink, openDetails, pager, search, section, table, toggle } from "./widgets.js";

const stages = [["live", "Live"], ["running", "Running"], ["pending", "Pending"], ["finished", "Finished"], ["failed", "Failed"], ["all", "All"]];
const headings = ["Job", "State", "Queue", "User", "Tasks", "Each task", "Submitted", "Where, or why not"];
const narrow = (choices) => choose({ ...choices, jobPage: 0 });
const tally = (value) => h("span.tally", number(value ?? 0));

export function jobs(overview, page, standing) {
  const tools = [
    toggle(Boolean(chosen("mine")), () => narrow({ mine: chosen("mine") ? "" : "yes", user: "" }), "Mine"),
    search("text", "Id, name or command", "jobPage"), search("user", "User", "jobPage"),
    menu("queue", "Any queue", overview.queues.map((queue) => queue.name), "jobPage"),
  ];
  const list = (some) => table(headings, some.map((job) => row(overview, job)));
  const isKnown = standing !== "unknown";
  return section("jobs", "Jobs", tools, h("div.key.band", stageChips(isKnown && page.stages), h("span.spacer"), isKnown && reasonChips(page)),
    answered(standing,
      page.named && h("div", { id: "named" }, h("p.band.quiet", "This job matches exactly, though the other filters leave it out:"), list([page.named])),
      page.named && page.total > 0 && h("p.band.after.quiet", "These pass the filters:"),
      page.total > 0 ? list(page.jobs)
        : !page.named && empty(Object.keys(overview.status.jobs).length > 0 ? "No job passes these filters." : "There are no jobs. Start one with clusterctl run."),
      pager("jobPage", page.page, page.per_page, page.total),
      ["finished", "failed", "all"].includes(chosenStage()) &&
        h("p.band.after.quiet", { id: "recent" }, "Of the finished jobs, this list has the recent ones. To find an older one, search for its id or its exact name.")));
}

// A state's count leaves the chosen reason out, so to choose a state drops that.
function stageChips(counts) {
  return [
    h("div.stages", { role: "group", "aria-label": "State" }, stages.map(([stage, label]) =>
      toggle(stage === (chosenStage() || "live"), () => narrow({ stage: stage === "live" ? "" : stage, reason: "" }), label, " ", counts && tally(counts[stage])))),
    chosen("on") && toggle(true, () => narrow({ on: "" }), `on ${chosen("on")} ×`),
  ];
}

function reasonChips(page) {
  const counts = new Map(Object.entries(page.reasons));
  const reasons = [...new Set([...counts.keys(), chosen("reason")])].filter(Boolean).sort();
  return reasons.length + page.unexplained > 0 && h("div.key.reasons", { role: "group", "aria-label": "Reason to wait" }, "Why they wait", reasons.map((reason) => {
    const isOn = reason === chosen("reason");
    return toggle(isOn, () => narrow({ reason: isOn ? "" : reason }), words(reason), " ", tally(counts.get(reason)));
  }), page.unexplained > 0 && `${number(page.unexplained)} not worked out`);
}

export const tasksOf = (job) => (job.ended_at ? number(job.replicas) : `${number(job.running)}/${number(job.replicas)}`);

function row(overview, job) {
  const title = [h("span.quiet", job.id), " ", job.name];
  return h("tr", { key: job.id, "aria-current": job.id === chosen("job") },
    h("th.job", { scope: "row" }, h("div.clipped", link(title, () => openDetails({ job: job.id }))), clipped("code", job.command)),
    h("td", badge(job.state)), h("td", h("div.branch", swatch(marksOf(overview)(job.queue)), clipped("span.name", job.queue))),
    h("td", clipped("div.name", job.user)), h("td.number", tasksOf(job)), h("td.needs", joined(job.role_count > 1 ? `${job.role_count} roles` : amount(job.resources), gpuNeeds(job))),
    h("td.whole", ago(job.submitted_at, overview)), h("td.why", whereOrWhy(overview, job)));
}

function whereOrWhy(overview, job) {
  if (job.reason) return h("div.brief", { title: job.message }, h("strong", words(job.reason)), " · ", job.message);
  if (job.message) return h("div.brief", { title: job.message }, job.message);
  if (job.state === "pending") return link("Show why", () => openDetails({ job: job.id }));
  const isSimulated = overview.nodes.find((node) => node.name === job.node)?.simulated;
  return job.node && [nodeLink(job.node, isSimulated), job.nodes > 1 && h("span.quiet", ` and ${count(job.nodes - 1, "more node")}`)];
}
