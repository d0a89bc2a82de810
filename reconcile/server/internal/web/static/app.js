// Puts the page together, and draws it again whenever the data or a choice changes.

import { onChoice } from "./choices.js";
import { details } from "./details.js";
import { h, patch } from "./dom.js";
import { detailsPath, feed, followChoices, signIn, signOut, startFeed } from "./feed.js";
import { moment, words } from "./format.js";
import { history } from "./history.js";
import { jobs } from "./jobs.js";
import { nodes } from "./nodes.js";
import { queues } from "./queues.js";
import { totals } from "./totals.js";
import { clipped, closeDetails, empty, scrollTo } from "./widgets.js";
import { windows } from "./windows.js";

// typingPause keeps a word that is being typed from asking the server once for each letter.
const typingPause = 120;
const logo = () => h("img", { src: "ui/static/icon.svg", alt: "", width: 22, height: 22 });

function draw() {
  const { overview } = feed;
  document.title = overview?.status.name ? `${overview.status.name} · clusterctl` : "clusterctl";
  patch(document.getElementById("app"), !feed.signedIn ? welcome() : [
    h("div.top", masthead(), feed.trouble && staleness()),
    h("main", { key: "cluster", class: feed.trouble && "stale" }, overview ? sections(overview) : !feed.trouble && empty("Loading…")),
    overview && details(overview, feed.details),
  ]);
}

function sections(overview) {
  const { sync } = overview.status;
  return [
    sync && sync.state !== "synced" && h("p.callout", { id: "sync" }, h("strong", `Sync: ${words(sync.state)}`), " · ", sync.message),
    totals(overview), queues(overview), windows(overview), nodes(overview),
    feed.jobs && jobs(overview, feed.jobs.value), feed.history && history(overview, feed.history.value),
  ];
}

function masthead() {
  const status = feed.overview?.status;
  const caller = feed.jobs?.value;
  const [look, freshness] = feed.trouble ? ["bad", "Stale"] : document.hidden ? ["quiet", "Paused"] : status ? ["good", "Live"] : ["quiet", "Connecting"];
  return h("header.masthead", logo(), clipped("h1", status?.name || "clusterctl"), status?.version > 0 && h("span.quiet.version", `version ${status.version}`),
    status && h("nav", ["Queues", "Nodes", "Jobs", "History"].map((name) => h("button", { onclick: () => scrollTo(name.toLowerCase()) }, name))),
    h("span.spacer"), h("span", { id: "freshness", class: look, title: status && `As of ${moment(feed.overview.taken_at)}` }, freshness),
    caller && clipped("span.quiet.viewer", `${caller.viewer} (${caller.role})`), h("button.button", { onclick: () => signOut() }, "Sign out"));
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
    h("p.quiet", "The page only reads, and only this tab keeps the token. An admin makes one with"), h("pre", "clusterctl token create --role viewer NAME")));
}

let following;
onChoice(() => {
  draw();
  clearTimeout(following);
  following = setTimeout(followChoices, document.activeElement.matches("input") ? typingPause : 0);
});
addEventListener("keydown", (event) => event.key === "Escape" && detailsPath() && closeDetails());
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
startFeed(draw);
draw();
