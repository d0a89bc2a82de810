// The panel that shows one job, node or version.

import { chosen } from "./choices.js";
import { h } from "./dom.js";
import { feed, openPanel } from "./feed.js";
import { versionDetails } from "./history.js";
import { jobDetails } from "./job.js";
import { nodeDetails } from "./node.js";
import { badge, closeDetails, empty } from "./widgets.js";

// details repeats the banner of a stale page, which the panel may cover.
export function details(overview, banner) {
  const { kind, path } = openPanel();
  if (!kind) return null;
  const { value, missing } = path && feed.details?.path === path ? feed.details : {};
  const title = `${kind[0].toUpperCase()}${kind.slice(1)} ${chosen(kind)}`;
  const content = kind === "version" ? versionDetails(chosen(kind))
    : value && (kind === "job" ? jobDetails(value, feed.jobs?.value.viewer) : nodeDetails(overview, value));
  return h("aside", { id: "details", tabindex: -1, "aria-label": title },
    h("div.top", h("header", h("h2", title), value?.simulated && badge("simulated"), value && badge(stateOf(value)), h("span.spacer"),
      h("button.button", { onclick: closeDetails }, "Close")), banner),
    content ? h("div.content", { key: title, class: banner && "stale" }, content) : empty(missing ?? (banner ? "It will be shown once the server answers." : "Loading…")));
}

// A ready node with a message takes no work. No job is ever "ready".
const stateOf = ({ state, message }) => (state === "ready" && message ? "unavailable" : state);
