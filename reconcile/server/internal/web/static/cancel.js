// Cancels a job, after asking. The question is never in the address, so no link can lead halfway there.

import { redraw } from "./choices.js";
import { h } from "./dom.js";
import { call, explainFailure, refresh } from "./feed.js";
import { count } from "./format.js";

// asking is {id, isSent, refusal} from the first click until the answer.
let asking;

export const forgetQuestion = () => (asking = undefined);

export function cancel(job, viewer) {
  if (!job.may_cancel) return asking?.id === job.id && asking.refusal && h("p.alarm", { role: "alert" }, asking.refusal);
  if (asking?.id !== job.id) return h("p", h("button.button.danger", { id: "cancel", onclick: () => ask({ id: job.id }, "keep") }, "Cancel job…"));
  const name = [job.user !== viewer && `${job.user}'s`, "job", job.id, job.name].filter(Boolean).join(" ");
  return h("div.question", { role: "alertdialog", "aria-labelledby": "question" },
    h("p", { id: "question" }, h("strong", `Cancel ${name}?`), job.running > 0 && ` That stops ${count(job.running, "task")}.`, " It cannot be undone.",
      job.declared && " The job is declared, so the cluster will have drifted until an apply replaces or removes it."),
    asking.refusal && h("p.alarm", { role: "alert" }, asking.refusal),
    h("div.tools", h("button.button", { id: "keep", onclick: () => ask(undefined, "cancel"), disabled: Boolean(asking.isSent) }, "Keep it"),
      // The second half of a double click is no answer.
      h("button.button.danger.primary", { onclick: (event) => event.detail < 2 && send(asking), disabled: Boolean(asking.isSent) }, `Cancel job ${job.id}`)));
}

function ask(question, focus) {
  asking = question;
  redraw();
  document.getElementById(focus)?.focus();
}

async function send(question) {
  Object.assign(question, { isSent: true, refusal: undefined });
  redraw();
  try {
    await call(`v1/jobs/${question.id}/cancel`, "POST");
  } catch (error) {
    const outcome = error.status < 500 ? "Not cancelled" : "It may not have been cancelled";
    Object.assign(question, { isSent: false, refusal: `${outcome}: ${explainFailure(error)}.` });
  }
  document.getElementById("details")?.focus({ preventScroll: true });
  refresh();
  redraw();
}
