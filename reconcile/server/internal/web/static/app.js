// Puts the page together, and draws it again whenever the data or a choice changes.

import { calendar } from "./calendar.js";
import { forgetQuestion } from "./cancel.js";
import { onChoice } from "./choices.js";
import { details } from "./details.js";
import { h, patch } from "./dom.js";
import { feed, followChoices, historyPath, jobsPath, openPanel, signIn, signOut, startFeed } from "./feed.js";
import { moment, number } from "./format.js";
import { history } from "./history.js";
import { jobs } from "./jobs.js";
import { nodes } from "./nodes.js";
import { problems } from "./problems.js";
import { queues } from "./queues.js";
import { stocks } from "./stocks.js";
import { totals } from "./totals.js";
import { usage } from "./usage.js";
import { clipped, closeDetails, empty, scrollTo, showJobs } from "./widgets.js";

// typingPause keeps a word that is being typed from asking the server once for each letter.
const typingPause = 120;
const logo = () => h("img", { src: "ui/static/icon.svg", alt: "", width: 22, height: 22 });

function draw() {
  const { overview } = feed;
  document.title = overview?.status.name ? `${overview.status.name} · clusterctl` : "clusterctl";
  if (!overview || openPanel().kind !== "job") forgetQuestion();
  patch(document.getElementById("app"), !feed.signedIn ? welcome() : [
    h("div.top", masthead(), feed.trouble && staleness()),
    h("main", { key: "cluster", class: feed.trouble && "stale" }, overview ? sections(overview) : !feed.trouble && empty("Loading…")),
    overview && details(overview, feed.trouble && staleness()),
  ]);
}

function sections(overview) {
  return [
    totals(overview), h("div.pair", problems(overview), stocks(overview)), queues(overview), nodes(overview),
    feed.jobs && jobs(overview, feed.jobs.value, standing(feed.jobs, jobsPath())), calendar(overview), hasGPUs(overview) && usage(overview),
    feed.history && history(overview, feed.history.value, standing(feed.history, historyPath(overview))),
  ];
}

const hasGPUs = (overview) => overview.cells.length > 0;

// standing says whether an answer is to what is chosen now, and if not, whether that one is on its way.
const standing = (answer, path) => (answer.path === path ? "current" : feed.trouble ? "unknown" : "loading");

function navigation(overview) {
  const tab = (id, ...label) => h("button", { onclick: () => scrollTo(id) }, label);
  return h("nav", tab("problems", "Problems", overview.problem_count > 0 && h("span.badge.bad", number(overview.problem_count))),
    tab("queues", "Queues"), tab("nodes", "Nodes"), tab("jobs", "Jobs"), tab("calendar", "Calendar"), hasGPUs(overview) && tab("usage", "Usage"), tab("history", "History"));
}

function masthead() {
  const status = feed.overview?.status;
  const caller = feed.jobs?.value;
  const [look, freshness] = feed.trouble ? ["bad", "Stale"] : document.hidden ? ["quiet", "Paused"] : status ? ["good", "Live"] : ["quiet", "Connecting"];
  return h("header.masthead", logo(), clipped("h1", status?.name || "clusterctl"), status?.version > 0 && h("span.quiet.version", `version ${status.version}`),
    status && navigation(feed.overview),
    h("span.spacer"), h("span", { id: "freshness", class: look, title: status && `As of ${moment(feed.overview.taken_at)}` }, freshness),
    caller && clipped("span.quiet.viewer", `${caller.viewer} (${caller.role})`),
    caller && h("button.button", { onclick: () => showJobs({ mine: "yes", stage: "all" }) }, "My jobs"), h("button.button", { onclick: () => signOut() }, "Sign out"));
}

function staleness() {
  return h("p.alarm", { role: "alert" }, feed.heardAt ? `This is the cluster as of ${moment(feed.heardAt)}` : "Nothing to show yet", `: ${feed.trouble}. Trying again…`);
}

function welcome() {
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(document.getElementById("token").value.trim());
  };
  return h("main.welcome", h("form.card", { onsubmit },
    h("h1", logo(), "clusterctl"), h("label", { for: "token" }, "Paste a token to see this cluster"),
    h("input", { id: "token", type: "password", autocomplete: "off", required: true, placeholder: "cctl_…", drawn: (input) => input.focus() }),
    feed.refusal && h("p.alarm", { role: "alert" }, `Not signed in: ${feed.refusal}.`), h("button.button.primary", "Sign in"),
    h("p.quiet", "Only this tab keeps the token. An admin makes one with"), h("pre", "clusterctl token create --role viewer NAME")));
}

let following;
onChoice(() => {
  draw();
  clearTimeout(following);
  following = setTimeout(followChoices, document.activeElement.matches("input") ? typingPause : 0);
});
addEventListener("keydown", (event) => event.key === "Escape" && openPanel().kind && closeDetails());
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
startFeed(draw);
draw();
