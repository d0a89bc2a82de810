// Maintenance and reservations that are not over.

import { h } from "./dom.js";
import { amount, joined, moment, number } from "./format.js";
import { badge, section, table } from "./widgets.js";

const span = (window) => [h("th", { scope: "row" }, window.address), h("td", moment(window.start)), h("td", moment(window.end))];

export function windows({ status }) {
  const row = (window) => h("tr", { key: window.address }, span(window), h("td", number(window.nodes)),
    h("td.wraps", badge(window.fault ? "broken" : window.begun ? "begun" : "ahead"), window.fault && ` ${window.fault}`));
  return status.windows.length > 0 && section("windows", "Maintenance and reservations", null, table(["Window", "Start", "End", "Nodes", "State"], status.windows.map(row)));
}

export function windowsOfNode(node) {
  const row = (window) => h("tr", { key: window.address }, h("th", { scope: "row" }, window.address),
    h("td.wraps", `${moment(window.start)} to ${moment(window.end)}`, h("div.quiet", joined(window.part ? amount(window.part) : "the whole node", window.begun && "has begun"))));
  return node.windows && [h("h3", "Maintenance and reservations"), table(["Window", "When"], node.windows.map(row))];
}

// nextWindow is a tile's line on the first window that has the node.
export const nextWindow = ({ window }) => window && `${window.address} ${window.begun ? `until ${moment(window.end)}` : `from ${moment(window.start)}`}`;
