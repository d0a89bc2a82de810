// The GPUs that a job could get now, by pool and type.

import { chosenPage } from "./choices.js";
import { h } from "./dom.js";
import { joined, number } from "./format.js";
import { pageOf, pager, section, table } from "./widgets.js";

const stocksPerPage = 6;
const gpus = (thousandths) => number(thousandths / 1000);

// countGPUs adds up one figure of some stocks.
export const countGPUs = (some, figure) => some.reduce((sum, stock) => sum + stock[figure], 0) / 1000;

export function stocks({ stocks: all }) {
  const [page, shown] = pageOf(all, chosenPage("stockPage"), stocksPerPage);
  return all.length > 0 && section("stocks", "Free GPUs", null, table(["Type and pool", "Free", "Most on a node", "The rest"], shown.map(row)),
    pager("stockPage", page, stocksPerPage, all.length));
}

function row(stock) {
  const rest = { "in use": stock.used, reserved: stock.reserved, unavailable: stock.unavailable, lost: stock.lost };
  const pool = stock.pool ? `in ${stock.partition ? "partition" : "pool"} ${stock.pool}` : "in no pool";
  return h("tr", h("th", { scope: "row" }, h("div.long", stock.type || "GPUs", " ", h("span.quiet", pool))),
    h("td.number", { "data-label": "free" }, h("strong", gpus(stock.free))), h("td.number", { "data-label": "at most on a node" }, gpus(stock.most_on_a_node)),
    h("td.quiet", joined(...Object.entries(rest).map(([word, value]) => value > 0 && `${gpus(value)}\u00a0${word}`))));
}
