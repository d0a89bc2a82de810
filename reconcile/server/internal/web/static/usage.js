// GPU-hours over time, by queue.

import { choose, chosen, redraw } from "./choices.js";
import { h } from "./dom.js";
import { aside, answerTo } from "./feed.js";
import { daysAfter, hourOfDay, joined, minute, monthAndDay, number, percent, weekday } from "./format.js";
import { marksOf, painted, swatch } from "./marks.js";
import { empty, section, toggle } from "./widgets.js";

const hour = 3_600_000;
const refreshEvery = 60_000;
// The queues that have used less than these are drawn as one.
const maxQueues = 12;
const others = { name: "all others", mark: { fill: "#8b95a5", ink: "#fff", letters: "+" } };

// A span's start returns that of the period so many after the present one. Every so many periods have a label.
const days = { start: daysAfter, label: monthAndDay, title: monthAndDay };
const hours = { start: (now, later) => new Date(new Date(now).setMinutes(0, 0, 0) + later * hour), label: hourOfDay, title: minute };
const spans = new Map([["24 hours", { ...hours, length: 24, every: 6 }], ["7 days", { ...days, label: weekday, length: 7, every: 1 }], ["30 days", { ...days, length: 30, every: 5 }]]);
const chosenSpan = () => (spans.has(chosen("span")) ? chosen("span") : "7 days");
const gpuHours = (value) => (value > 0 && value < 0.01 ? "under 0.01" : number(Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))));

// The ledger is read only for a chart that is on the screen.
let isSeen = false;
const watcher = new IntersectionObserver((entries) => {
  isSeen = entries.at(-1).isIntersecting;
  if (isSeen) redraw();
});

export function usage(overview) {
  const span = spans.get(chosenSpan());
  const periods = loadPeriods(span, overview.taken_at);
  const tools = [...spans.keys()].map((name) => toggle(name === chosenSpan(), () => choose({ span: name === "7 days" ? "" : name }), name));
  const [failure, isLoading] = [periods.find((period) => period.missing)?.missing, periods.some((period) => !period.value)];
  const series = seriesOf(overview, periods);
  return section("usage", "GPU-hours", tools, h("div", { "aria-busy": isLoading, drawn: (element) => watcher.observe(element) },
    series.length > 0 && [chart(span, periods, series), legend(series)],
    failure ? empty(`Not all could be read: ${failure}.`) : isLoading ? empty("Loading…") : series.length === 0 && empty(`No GPU was used in the last ${chosenSpan()}.`),
    periods.some((period) => period.value?.expired) && h("p.band.quiet", "The oldest records have passed keep_usage, and are not counted.")));
}

// loadPeriods returns the periods, oldest first, each with its answer so far. Those that are over
// are read once, in one pass over the ledger. Only the present one is asked for again.
function loadPeriods(span, now) {
  const edges = Array.from({ length: span.length + 1 }, (_, index) => span.start(now, index + 1 - span.length));
  const read = (part, times, life) => {
    const [since, ...splits] = times.map((time) => time.toISOString());
    const path = `v1/usage?since=${since}&until=${splits.pop()}${splits.length > 0 ? `&splits=${splits}` : ""}`;
    const { value, missing } = isSeen ? aside(part, path, life) : answerTo(part, path);
    const ofPeriod = (period) => value && { ...value, rows: value.rows.filter((row) => (row.period ?? 0) === period) };
    return times.slice(0, -1).map((start, period) => ({ start, missing, value: ofPeriod(period) }));
  };
  return [...read(`past ${chosenSpan()}`, edges.slice(0, -1), Infinity), ...read(`present ${chosenSpan()}`, edges.slice(-2), refreshEvery)];
}

// seriesOf returns {name, mark, total, hours} for each queue, the largest first. hours has an entry for each period.
function seriesOf(overview, periods) {
  const byQueue = new Map();
  periods.forEach((period, index) => {
    for (const { queue, seconds } of period.value?.rows.filter((row) => row.seconds.gpu > 0) ?? []) {
      if (!byQueue.has(queue)) byQueue.set(queue, periods.map(() => 0));
      byQueue.get(queue)[index] = seconds.gpu / 3600;
    }
  });
  const totalled = (series) => ({ ...series, total: sum(series.hours) });
  const all = [...byQueue].map(([name, hours]) => totalled({ name, hours, mark: marksOf(overview)(name) })).sort((a, b) => b.total - a.total);
  if (all.length <= maxQueues + 1) return all;
  const rest = all.splice(maxQueues);
  return [...all, totalled({ ...others, hours: periods.map((_, index) => sum(rest.map((series) => series.hours[index]))) })];
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

function chart(span, periods, series) {
  const totals = periods.map((_, index) => sum(series.map((each) => each.hours[index])));
  const highest = Math.max(...totals, 0.01);
  const top = [1, 2, 3, 4, 6, 8, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(highest))).find((round) => round >= highest) ?? highest;
  const column = (period, index) => {
    const parts = series.filter((each) => each.hours[index] > 0);
    const text = joined(span.title(period.start), period.value ? `${gpuHours(totals[index])} GPU-hours` : "not read yet", ...parts.map((each) => `${each.name} ${gpuHours(each.hours[index])}`));
    return h("div.column", { key: period.start.getTime(), tabindex: 0, role: "img", "aria-label": text },
      h("div.stack", parts.map((each) => h("span", { style: { ...painted(each.mark), "--size": percent(each.hours[index], top) } }))),
      h("span.label", (span.length - 1 - index) % span.every === Math.floor(span.every / 3) && span.label(period.start)), h("span.reading", text));
  };
  return h("div.chart", h("div.axis", { "aria-hidden": true }, [top, top / 2, 0].map((value) => h("span", number(value)))), h("div.columns", periods.map(column)));
}

function legend(series) {
  return h("div.key.band", series.map(({ name, mark, total }) => h("span.sample", { key: name }, swatch(mark), h("span.long", name), " ", h("strong", gpuHours(total)))));
}
