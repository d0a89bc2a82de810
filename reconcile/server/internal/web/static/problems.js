// What needs someone's attention now.

import { chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { number, words } from "./format.js";
import { ago, empty, link, openDetails, pageOf, pager, section, showJobs, table } from "./widgets.js";

const problemsPerPage = 6;

export function problems(overview) {
  const { problems: all, problem_count: total } = overview;
  const [page, shown] = pageOf(all, chosenPage("problemPage"), problemsPerPage);
  return section("problems", "Problems", total > all.length && h("span.quiet", `the first ${number(all.length)} of ${number(total)}`),
    total > 0 ? table(["Of", "What", "Since", "Why"], shown.map((problem) => row(overview, problem))) : empty("Nothing needs attention."),
    pager("problemPage", page, problemsPerPage, all.length));
}

function row(overview, problem) {
  return h("tr", h("th", { scope: "row" }, h("div.long", subject(problem))),
    h("td", h("span.badge", { class: problem.fault ? "bad" : "wary" }, words(problem.what))),
    h("td.whole", problem.since && ago(problem.since, overview)), h("td.why", h("div.brief", { title: problem.why }, problem.why)));
}

function subject({ subject: text, node, job, queue, reason }) {
  if (node || job) return link(text, () => openDetails({ node, job }));
  return queue || reason ? link(text, () => showJobs({ queue, reason })) : text;
}
