import { choose, chosen, chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { amount, joined, moment, number, percent, quantity, resourceName, resourcesOf } from "./format.js";
import { leavesOf, marksOf, painted, swatch } from "./marks.js";
import { badge, link, pageOf, pager, section, showJobs, table } from "./widgets.js";

const queuesPerPage = 50;
const folded = () => new Set(chosen("folded").split(",").filter(Boolean));

export function queues(overview) {
  const unfolded = unfold(overview.queues);
  const [page, shown] = pageOf(unfolded, chosenPage("queuePage"), queuesPerPage);
  const shares = shown.flatMap(({ queue }) => [queue, ...queue.partitions]);
  const resources = resourcesOf(overview.status.capacity, ...shares.flatMap((share) => [share.used, share.guarantee, share.pending])).filter((resource) => !isTyped(resource));
  const leaves = new Set(leavesOf(overview));
  const rows = shown.map(({ queue, depth }) => {
    const mark = leaves.has(queue) ? marksOf(overview)(queue.name) : null;
    const bars = (share, pool) => resources.map((resource) =>
      h("td.share", { "data-label": resourceName(resource) }, bar(share, resource, capacityOf(overview, pool, resource), mark),
        resource === "gpu" && typesOf(share).map((typed) => h("div.typed", { key: typed }, bar(share, typed, capacityOf(overview, pool, typed), mark)))));
    return [
      h("tr", { key: queue.name }, heading(depth, mark ? swatch(mark) : folder(queue.name), link(h("span.long", queue.name), () => showJobs({ queue: queue.name })),
        queue.state !== "open" && badge(queue.state), queue.allowance?.spent && badge("spent")), jobCount("running", queue.running_jobs), jobCount("pending", queue.pending_jobs), bars(queue, "")),
      queue.partitions.map((share) => h("tr.partition", { key: `${queue.name} ${share.pool}` },
        heading(depth + 1, h("span.quiet.long", `in partition ${share.pool}`)), h("td"), h("td"), bars(share, share.pool))),
      terms(queue) && h("tr.terms", { key: `${queue.name} terms:` }, h("td.quiet", { colspan: 3 + resources.length }, h("div.branch", { style: { "--depth": depth + 1 } }, terms(queue)))),
    ];
  });
  return section("queues", "Queues", key(), table(["Queue", "Running", "Pending", ...resources.map(resourceName)], rows),
    pager("queuePage", page, queuesPerPage, unfolded.length));
}

const capacityOf = ({ capacities }, pool, resource) => (Object.hasOwn(capacities, pool) && capacities[pool][resource]) || 0;
const isTyped = (resource) => resource.startsWith("gpu:");
const typesOf = (share) => [...new Set([...resourcesOf(share.used, share.guarantee), ...Object.keys(share.limit)])].filter(isTyped).sort();
const jobCount = (state, value) => h("td.number", { "data-label": state }, number(value));
const heading = (depth, ...content) => h("th", { scope: "row" }, h("div.branch", { style: { "--depth": depth } }, content));

// terms says what binds a queue over time, and over all partitions.
function terms({ allowance, total_limit: total, past_use: past, partitions }) {
  const had = (part, where) => part !== undefined && `past use ${number(Math.round(1000 * part) / 10)}%${where}`;
  return joined(had(past, ""), ...partitions.map((share) => had(share.past_use, ` in ${share.pool}`)),
    total && `total limit ${Object.keys(total).map((resource) => amount({ [resource]: total[resource] }) || `0 ${resource}`).join(", ")}`, allowance && outlook(allowance));
}

function outlook({ gpu_hours: hours, left, period, renews_at: renewal, runs_out_at: end }) {
  return joined(`${number(Math.min(hours, Math.ceil(10 * left) / 10))} of ${number(hours)} GPU hours left this ${period}`,
    end && `runs out ${moment(end)} at the present rate`, `renews ${moment(renewal)}`);
}

// unfold returns each queue that no folded one hides, with its depth. Parents come first.
function unfold(all) {
  const hiding = folded();
  const depths = new Map([["", -1]]);
  return all.flatMap((queue) => {
    if (!depths.has(queue.parent) || hiding.has(queue.parent)) return [];
    depths.set(queue.name, depths.get(queue.parent) + 1);
    return { queue, depth: depths.get(queue.name) };
  });
}

function folder(name) {
  const onclick = () => {
    const names = folded();
    if (!names.delete(name)) names.add(name);
    choose({ folded: [...names].join(",") });
  };
  return h("button.folder", { "aria-expanded": !folded().has(name), "aria-label": `The queues below ${name}`, onclick });
}

// bar spans the queue's limit, or with none the capacity that it may use.
function bar(share, resource, capacity, mark) {
  const [used, guarantee, pending, borrowed] = [share.used, share.guarantee, share.pending, share.borrowed].map((amount) => amount[resource] ?? 0);
  const limit = share.limit[resource];
  const span = Math.max(limit ?? capacity, used, guarantee);
  const write = (value) => quantity(resource, value);
  const size = (value) => ({ style: { "--size": percent(value, span) } });
  return [
    h("div.figures", isTyped(resource) && h("span.quiet", `${resource.slice("gpu:".length)} `), h("strong", write(used)), " ", pending > 0 && h("span.waits", `+${write(pending)}`), " ",
      h("span.bounds", joined(borrowed > 0 && `borrows ${write(borrowed)}`, guarantee > 0 && `guarantee ${write(guarantee)}`, limit !== undefined && `limit ${write(limit)}`))),
    h("div.bar", { class: !mark && "colour-branch", style: mark ? painted(mark) : {}, "aria-hidden": true },
      h("div.meter", h("span.slice", size(used - borrowed)), h("span.slice.borrowed", size(borrowed)), h("span.slice.wanted", size(Math.min(pending, span - used)))),
      guarantee > 0 && h("span.guarantee", size(guarantee)), limit !== undefined && h("span.limit", size(limit))),
  ];
}

function key() {
  const sample = (look, text) => h("span.sample.colour-branch", h(`span.${look}`), text);
  return h("div.key", { "aria-hidden": true }, sample("slice", "used"), sample("slice.borrowed", "borrowed"),
    sample("slice.wanted", "waiting"), sample("guarantee", "guarantee"), sample("limit", "limit"));
}
