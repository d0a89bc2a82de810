// The end of one task's output, which follows the task for as long as its panel is open.

import { choose, chosen } from "./choices.js";
import { h } from "./dom.js";
import { aside, call } from "./feed.js";
import { link } from "./widgets.js";

const lastLines = 100;
const mostCharacters = 50_000;
const pagesPerRead = 8;
const followEvery = 1500;

// output shows a job's own user the first task that is listed. Anyone else who may read it must ask.
export function output(job, viewer, taskName) {
  const task = job.tasks.find(({ index }) => String(index) === chosen("task")) ?? (job.user === viewer && job.tasks[0]);
  if (!job.may_read_output || job.tasks.length === 0) return null;
  if (!task) return h("p", link("Show the end of its output", () => showOutput(job.tasks[0])));
  const title = h("h3", { id: "output" }, job.replicas > 1 ? `Output of task ${taskName(job, task.index)}` : "Output");
  if (task.simulated) return [title, h("p.quiet", "A simulated task has no output.")];
  const { value, missing } = aside("output", `v1/jobs/${job.id}/logs?task=${task.index}&attempt=${task.attempt}`, followEvery, readOn);
  return [
    title, missing && h("p.callout", value ? `This may not be the end: ${missing}` : missing),
    value?.text ? h("pre.output", { key: `${task.index}.${task.attempt}`, tabindex: 0, drawn: keepAtEnd, onscroll: noteScroll }, plain(value.text))
      : !missing && h("p.quiet", value ? "It has written nothing." : "Loading…"),
    value?.text && h("p.quiet", value.isBehind && "More is being read. ", "For all of it: ", h("code", `clusterctl logs ${job.id}${job.replicas > 1 ? ` --task ${task.index}` : ""}`)),
  ];
}

export function showOutput(task) {
  choose({ task: String(task.index) });
  document.getElementById("output")?.scrollIntoView({ block: "center" });
}

// readOn adds what has been written since to what it returned before. A failed read loses nothing, since it goes on in that object.
async function readOn(path, sofar = { text: "", decoder: new TextDecoder() }) {
  for (let pages = 0; pages < pagesPerRead && !sofar.isDone; pages++) {
    const page = await call(sofar.offset === undefined ? `${path}&tail=${lastLines}` : `${path}&offset=${sofar.offset}`).catch(reword);
    for (const { data } of page.chunks) {
      sofar.text += sofar.decoder.decode(Uint8Array.from(atob(data ?? ""), (byte) => byte.charCodeAt(0)), { stream: true });
    }
    sofar.text = sofar.text.slice(-mostCharacters);
    Object.assign(sofar, { offset: page.next_offset, isDone: page.done, isBehind: !page.done && page.chunks.length > 0 });
    if (!sofar.isBehind) break;
  }
  return sofar;
}

// The server refuses the page's well-formed request only for an older agent, in words for the command line.
function reword(error) {
  if (error.status === 400) error.message = "Its node's agent is too old to send just the end. Read it with clusterctl logs.";
  throw error;
}

// plain drops colours, and keeps the last state of a progress bar that redraws its line.
function plain(text) {
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").replace(/\n$/, "").split("\n").slice(-lastLines);
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

// The view stays at the end, unless the reader has scrolled up.
const scrolledUp = new WeakSet();

function noteScroll({ currentTarget: view }) {
  if (view.scrollTop + view.clientHeight < view.scrollHeight - 8) scrolledUp.add(view);
  else scrolledUp.delete(view);
}

function keepAtEnd(view) {
  if (!scrolledUp.has(view)) view.scrollTop = view.scrollHeight;
}
