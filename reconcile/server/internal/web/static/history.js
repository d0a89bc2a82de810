import { chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { ago, badge, clipped, empty, section, step, table } from "./widgets.js";

const versionsPerPage = 10;

export function history(overview, versions) {
  const shown = versions.slice(0, versionsPerPage);
  const [before, live] = [chosenPage("before"), overview.status.version];
  const hasOlder = versions.length > shown.length;
  return section("history", "History", null,
    shown.length > 0 ? table(["Version", "Applied", "By", "Changes", "Commit", "Message"], shown.map((applied) => row(overview, applied)))
      : empty(live > 0 ? "These versions have expired." : "Nothing has been applied yet."),
    (hasOlder || before > 0) && h("footer.pager",
      step("Newer", before > 0, { before: before + versionsPerPage > live ? 0 : before + versionsPerPage }),
      step("Older", hasOlder, { before: shown.at(-1)?.version })));
}

function row(overview, { version, applied_at: at, applied_by: by, added, changed, destroyed, commit, message }) {
  const change = (look, sign, value, word) => h("span.change", { class: value > 0 ? look : "quiet", title: `${value} ${word}` }, sign + value);
  return h("tr", { key: version }, h("th.whole", { scope: "row" }, version, " ", version === overview.status.version && badge("live")),
    h("td.whole", ago(at, overview)), h("td", clipped("div.name", by)),
    h("td.whole", change("good", "+", added, "added"), " ", change("wary", "~", changed, "changed"), " ", change("bad", "−", destroyed, "destroyed")),
    h("td.whole", h("code", { title: commit }, commit.replace(/^(\w{12})\w*/, "$1"))), h("td.message", h("div", message)));
}
