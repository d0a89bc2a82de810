// Maintenance and reservations that are not over: four weeks as a calendar, and all of them as a list.

import { chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { amount, count, daysAfter, joined, minute, monthAndDay, number, timeZone, weekday } from "./format.js";
import { badge, empty, pageOf, pager, section, step, table } from "./widgets.js";

const weeksShown = 4;
const barsPerWeek = 8;
const windowsPerPage = 10;

export function calendar(overview) {
  const { windows } = overview.status;
  if (windows.length === 0) return section("calendar", "Calendar", null, empty("No maintenance or reservation is planned."));
  const today = daysAfter(overview.taken_at, 0);
  const ahead = Math.min(chosenPage("weeks"), 52_000);
  const first = daysAfter(today, 7 * ahead - ((today.getDay() + 6) % 7));
  const last = daysAfter(first, 7 * weeksShown);
  const later = windows.find((window) => new Date(window.end) > last);
  // Later skips the weeks in which there is nothing.
  const skipped = later ? Math.max(0, Math.floor((new Date(later.start) - last) / (7 * 86_400_000))) : 0;
  const tools = [
    h("span.quiet", `Times are in ${timeZone}`), step("Today", ahead > 0, { weeks: 0 }),
    step("Earlier", ahead > 0, { weeks: Math.max(0, ahead - weeksShown) }), step("Later", Boolean(later), { weeks: ahead + weeksShown + skipped }),
  ];
  const [page, listed] = pageOf(windows, chosenPage("windowPage"), windowsPerPage);
  return section("calendar", "Calendar", tools,
    h("div.weeks", { "aria-hidden": true }, h("div.week.names", daysOf(first).map((day) => h("span", weekday(day)))),
      Array.from({ length: weeksShown }, (_, index) => week(daysOf(daysAfter(first, 7 * index)), today, windows, index === 0))),
    table(["Window", "From", "Until", "Keeps", "State"], listed.map((window) => row(overview, window))),
    pager("windowPage", page, windowsPerPage, windows.length));
}

const kindOf = (window) => window.address.split(".")[0];
const daysOf = (monday) => Array.from({ length: 7 }, (_, index) => daysAfter(monday, index));

function week(days, today, windows, isFirst) {
  const bars = windows.flatMap((window) => {
    const touches = days.map((day) => new Date(window.start) < daysAfter(day, 1) && new Date(window.end) > day);
    const [kind, ...name] = window.address.split(".");
    return !touches.includes(true) ? [] : h("div.booking.clipped", {
      key: window.address, class: window.fault ? "bad" : kind, title: `${window.address}, ${minute(window.start)} to ${minute(window.end)}`,
      style: { "--from": touches.indexOf(true) + 1, "--until": touches.lastIndexOf(true) + 2 },
    }, name.join("."));
  });
  const date = (day, index) => h("span.day", { class: day < today ? "past" : +day === +today && "today" },
    day.getDate() === 1 || (isFirst && index === 0) ? monthAndDay(day) : day.getDate());
  return h("div.week", days.map(date), bars.slice(0, barsPerWeek), bars.length > barsPerWeek && h("div.more.quiet", `and ${number(bars.length - barsPerWeek)} more`));
}

function row({ reservations }, window) {
  const { resources, queues } = reservations[window.address] ?? {};
  const keeps = [resources && `${amount(resources)} on`, count(window.nodes, "node"), queues && `for ${queues.join(", ")}`];
  return h("tr", { key: window.address },
    h("th", { scope: "row" }, h("div.branch", h("span.dot", { class: kindOf(window) }), h("span.long", window.address))),
    h("td.whole", minute(window.start)), h("td.whole.until", minute(window.end)), h("td.wraps", keeps.filter(Boolean).join(" ")),
    h("td.wraps", badge(window.fault ? "broken" : window.begun ? "begun" : "ahead"), window.fault && ` ${window.fault}`));
}

export function windowsOfNode(node) {
  const row = (window) => h("tr", { key: window.address }, h("th.wraps", { scope: "row" }, window.address),
    h("td.wraps", `${minute(window.start)} to ${minute(window.end)}`, h("div.quiet", joined(window.part ? amount(window.part) : "the whole node", window.begun && "has begun"))));
  return node.windows && [h("h3", "Maintenance and reservations"), table(["Window", "When"], node.windows.map(row))];
}

// nextWindow is a tile's line on the first window that has the node.
export const nextWindow = ({ window }) => window && `${kindOf(window)} ${window.begun ? `until ${monthAndDay(window.end)}` : `from ${monthAndDay(window.start)}`}`;
