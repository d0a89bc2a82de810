// What the viewer has chosen: filters, pages and the open panel. It lives in the address's
// fragment, so it outlasts a reload and can be sent to a colleague. The token never goes there.
//
// An open panel has an entry of its own in the browser's history, so that Back closes it. That
// entry has the state "panel", and the one below it the state "page".

// noPanel holds the choices that belong to a panel.
export const noPanel = { job: "", node: "", version: "", task: "" };

const read = () => new URLSearchParams(location.hash.slice(1));
let choices = read();
let changed = () => {};
let isGoingBack = false;

export const chosen = (name) => choices.get(name) ?? "";
export const chosenPage = (name) => (/^\d{1,9}$/.test(chosen(name)) ? Number(chosen(name)) : 0);

const hasPanel = () => Object.keys(noPanel).some(chosen);
const withoutPanel = () => new URLSearchParams([...choices].filter(([name]) => !Object.hasOwn(noPanel, name)));
const address = (of) => (of.size > 0 ? `#${of}` : location.pathname);

// choose takes values by name. One that is "" or 0 is no choice.
export function choose(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) choices.set(name, value);
    else choices.delete(name);
  }
  record();
  changed();
}

// redraw is for a change to the page that is no choice.
export const redraw = () => changed();

function record() {
  if (isGoingBack) return; // The popstate event records what has been chosen by then.
  if (hasPanel() && history.state !== "panel") {
    history.replaceState("page", "", address(withoutPanel()));
    history.pushState("panel", "", address(choices));
  } else if (!hasPanel() && history.state === "panel") {
    isGoingBack = true;
    history.back();
  } else {
    history.replaceState(history.state, "", address(choices));
  }
}

export function onChoice(listener) {
  changed = listener;
  history.scrollRestoration = "manual"; // To close a panel must not move the page.
  addEventListener("popstate", () => {
    if (isGoingBack) isGoingBack = false;
    else if (history.state === "page" && hasPanel()) choices = withoutPanel(); // Filters that were set meanwhile stay.
    else choices = read();
    record();
    changed();
  });
  record();
}
