// What the viewer has chosen: filters, pages and the open details. It lives in the address's
// fragment, so it outlasts a reload and can be sent to a colleague. The token never goes there.

const read = () => new URLSearchParams(location.hash.slice(1));
let choices = read();
let changed = () => {};

export const chosen = (name) => choices.get(name) ?? "";
export const chosenPage = (name) => (/^\d{1,9}$/.test(chosen(name)) ? Number(chosen(name)) : 0);

// choose takes values by name. One that is "" or 0 is no choice.
export function choose(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) choices.set(name, value);
    else choices.delete(name);
  }
  history.replaceState(null, "", choices.size > 0 ? `#${choices}` : location.pathname);
  changed();
}

export function onChoice(listener) {
  changed = listener;
  addEventListener("hashchange", () => {
    choices = read();
    changed();
  });
}
