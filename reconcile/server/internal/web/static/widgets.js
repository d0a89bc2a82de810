// The small parts that several sections share.

import { choose, chosen, noPanel } from "./choices.js";
import { h } from "./dom.js";
import { duration, moment, number, words } from "./format.js";

const tones = new Map(Object.entries({
  ready: "good", running: "good", succeeded: "calm", starting: "good",
  pending: "wary", stopping: "wary", draining: "wary", drained: "wary", unavailable: "wary", paused: "wary", closed: "wary", begun: "wary",
  lost: "bad", failed: "bad", timed_out: "bad", expired: "bad", broken: "bad", spent: "bad",
}));

export const badge = (state) => h("span.badge", { class: tones.get(state) }, words(state));
export const empty = (text) => h("p.empty", text);
export const facts = (pairs) => h("dl", pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]));
export const link = (text, onclick) => h("button.link", { onclick }, text);
export const scrollTo = (id) => document.getElementById(id)?.scrollIntoView();
export const clipped = (selector, text) => h(`${selector}.clipped`, { title: text }, text);

// ago is by the server's clock, which the viewer's may not match.
export function ago(time, overview) {
  return h("time", { datetime: time, title: moment(time) }, `${duration(new Date(overview.taken_at) - new Date(time))} ago`);
}

export function section(id, title, tools, ...content) {
  return h("section.card", { id, "aria-labelledby": `${id}-title` },
    h("header", h("h2", { id: `${id}-title` }, title), h("div.tools", tools)), content);
}

export function table(headings, rows) {
  return h("div.scrolls", h("table", h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))), h("tbody", rows)));
}

// answered shows a list only while it may pass for the answer to what is chosen. See standing in app.js.
export function answered(standing, ...list) {
  return standing === "unknown" ? empty("This list will be shown once the server answers.") : h("div.answer", { "aria-busy": standing === "loading" }, list);
}

// search and menu set the choice of that name, and go back to the first page of the list that it filters.
export function search(name, label, page) {
  const oninput = (event) => choose({ [name]: event.target.value, [page]: 0 });
  return h("input", { type: "search", name, placeholder: label, "aria-label": label, maxlength: 253, spellcheck: "false", value: chosen(name), oninput });
}

export function menu(name, label, values, page) {
  const onchange = (event) => choose({ [name]: event.target.value, [page]: 0 });
  const options = [...new Set(["", ...values, chosen(name)])];
  return h("select", { name, "aria-label": label, value: chosen(name), onchange },
    options.map((value) => h("option", { key: value, value }, value || label)));
}

export function toggle(isOn, onclick, ...content) {
  return h("button.chip", { "aria-pressed": isOn, onclick }, content);
}

// step stays focusable at the end of a list, where a disabled button would drop the focus.
export function step(label, isPossible, choices) {
  return h("button.button", { "aria-disabled": !isPossible, onclick: () => isPossible && choose(choices) }, label);
}

export function pager(name, page, perPage, total) {
  const end = Math.min(total, (page + 1) * perPage);
  return total > perPage && h("footer.pager",
    h("span", `${number(page * perPage + 1)}–${number(end)} of ${number(total)}`),
    step("Previous", page > 0, { [name]: page - 1 }), step("Next", end < total, { [name]: page + 1 }));
}

// pageOf returns the page that is wanted, or the last, and its items.
export function pageOf(items, wanted, perPage) {
  const page = Math.min(wanted, Math.max(0, Math.ceil(items.length / perPage) - 1));
  return [page, items.slice(page * perPage, (page + 1) * perPage)];
}

let opener;

// openDetails shows a job, a node or a version, and takes the focus there.
export function openDetails(choices) {
  if (!document.activeElement.closest("#details")) opener = document.activeElement;
  choose({ ...noPanel, ...choices });
  document.getElementById("details")?.focus({ preventScroll: true });
}

export const nodeLink = (name, isSimulated) => [link(name, () => openDetails({ node: name })), isSimulated && h("span.quiet", " (simulated)")];

export function closeDetails() {
  choose(noPanel);
  opener?.focus({ preventScroll: true });
}

export function showJobs(filter) {
  choose({ stage: "", queue: "", user: "", mine: "", reason: "", text: "", on: "", jobPage: 0, ...filter });
  scrollTo("jobs");
}
