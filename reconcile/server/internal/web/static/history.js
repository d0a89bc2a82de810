import { chosen, chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { aside, feed } from "./feed.js";
import { moment } from "./format.js";
import { ago, answered, badge, clipped, empty, facts, link, openDetails, section, step, table } from "./widgets.js";

const versionsPerPage = 10;

export function history(overview, versions, standing) {
  const shown = versions.slice(0, versionsPerPage);
  const [before, live] = [chosenPage("before"), overview.status.version];
  const hasOlder = versions.length > shown.length;
  return section("history", "History", null,
    answered(standing, shown.length > 0 ? table(["Version", "Applied", "By", "Changes", "Commit", "Message"], shown.map((applied) => row(overview, applied)))
      : empty(live > 0 ? "These versions have expired." : "Nothing has been applied yet.")),
    (hasOlder || before > 0) && h("footer.pager",
      step("Newer", before > 0, { before: before + versionsPerPage > live ? 0 : before + versionsPerPage }),
      step("Older", hasOlder, { before: shown.at(-1)?.version })));
}

function row(overview, { version, applied_at: at, applied_by: by, added, changed, destroyed, commit, message }) {
  const change = (look, sign, value, word) => h("span.change", { class: value > 0 ? look : "quiet", title: `${value} ${word}` }, sign + value);
  const open = (text) => link(text, () => openDetails({ version }));
  return h("tr", { key: version, "aria-current": String(version) === chosen("version") }, h("th.whole", { scope: "row" }, open(version), " ", version === overview.status.version && badge("live")),
    h("td.whole", ago(at, overview)), h("td", clipped("div.name", by)),
    h("td.whole", open([change("good", "+", added, "added"), " ", change("wary", "~", changed, "changed"), " ", change("bad", "−", destroyed, "destroyed")])),
    h("td.whole", h("code", { title: commit }, commit.replace(/^(\w{12})\w*/, "$1"))), h("td.message", h("div", message)));
}

const signs = new Map([["create", ["good", "+"]], ["update", ["wary", "~"]], ["delete", ["bad", "−"]], ["delete,create", ["bad", "−/+"]]]);

// versionDetails is the panel of one version: what it changed, as its plan showed it.
export function versionDetails(version) {
  const applied = feed.history?.value.find((each) => String(each.version) === version);
  const isUser = feed.jobs?.value.role === "user";
  const { value, missing } = isUser ? { missing: "A user's token does not read the configuration. A viewer's does." } : aside("changes", `ui/data/versions/${version}`, Infinity);
  return [
    applied && facts([["Applied", moment(applied.applied_at)], ["By", applied.applied_by], ["Commit", applied.commit], ["Message", applied.message]]),
    value ? value.objects.map(objectChange) : empty(missing ?? "Loading…"),
    value?.objects.length === 0 && empty("No argument changed. Such a version runs a declared job again."),
    value?.cut && h("p.quiet", "There is more. To see all, compare what ", h("code", "clusterctl export --version"), " writes for this version and the one before."),
  ];
}

function objectChange({ address, actions, arguments: changes }) {
  const [look, sign] = signs.get(actions.join());
  const line = ({ path, before, after }) => h("div", `${path} = `, before && h("del", before), before && after && " → ", after && h("ins", after));
  return h("div.diff", { key: address }, h("h3", h("span.change", { class: look }, sign), " ", address), changes.length > 0 && h("pre", changes.map(line)));
}
