// Keeps what the server last said, and asks again for as long as someone looks.

import { chosen, chosenPage } from "./choices.js";

const tokenKey = "clusterctl-token";
const leastPause = 2000;
const patience = 30_000;
// An answer that takes longer than this makes what is shown stale.
const overdueAfter = 8000;
const stages = ["running", "pending", "finished", "failed", "all"];

// feed is signedIn, and then either refusal or: overview, jobs, history and details as they arrive,
// heardAt, and trouble while refreshing fails.
export let feed = { signedIn: sessionStorage.getItem(tokenKey) !== null };
let changed = () => {};
let timer;
let isRefreshing = false;

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function startFeed(listener) {
  changed = listener;
  document.addEventListener("visibilitychange", () => {
    refresh();
    changed();
  });
  refresh();
}

export function signIn(token) {
  if (!/^[!-~]{1,1024}$/.test(token)) return signOut("a token is one word of plain characters, such as cctl_…");
  sessionStorage.setItem(tokenKey, token);
  feed = { signedIn: true };
  changed();
  refresh();
}

// signOut forgets the token and all that it has read. Answers under way go to the old feed.
export function signOut(refusal) {
  sessionStorage.removeItem(tokenKey);
  feed = { signedIn: false, refusal };
  changed();
}

async function get(path) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` };
  const response = await fetch(path, { headers, cache: "no-store", redirect: "error", signal: AbortSignal.timeout(patience) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({})); // A proxy answers in its own way.
  throw new Refusal(response.status, refusal.message ?? `the server answered with status ${response.status}`);
}

function fail(into, error) {
  if (into !== feed) return;
  if (error.status === 401 || error.status === 403) signOut(error.message);
  else into.trouble = error instanceof Refusal ? error.message : "the server does not answer";
}

async function refresh() {
  clearTimeout(timer);
  if (isRefreshing || document.hidden || !feed.signedIn) return;
  const into = feed;
  isRefreshing = true;
  const overdue = setTimeout(() => {
    into.trouble ??= "the server is slow to answer";
    changed();
  }, overdueAfter);
  try {
    const overview = await get("ui/data/overview");
    if (into === feed) await loadParts(into, overview, true);
    Object.assign(into, { overview, heardAt: Date.now(), trouble: undefined });
  } catch (error) {
    fail(into, error);
  }
  clearTimeout(overdue);
  isRefreshing = false;
  timer = setTimeout(refresh, into === feed ? Math.max(leastPause, into.overview?.life_milliseconds ?? 0) : 0);
  changed();
}

// followChoices asks for what a new choice needs.
export async function followChoices() {
  const into = feed;
  if (!into.overview) return;
  await loadParts(into, into.overview, false).catch((error) => fail(into, error));
  changed();
}

function loadParts(into, overview, again) {
  const { cluster_id: cluster, version } = overview.status;
  const before = chosenPage("before");
  return Promise.all([
    load(into, "jobs", jobsPath(), again),
    load(into, "details", detailsPath(), again),
    // The history changes only with the version. A fragment is not sent.
    load(into, "history", `v1/versions?before=${before}#${cluster}.${version}`, false),
  ]);
}

// load sets into[part] to {path, value} or {path, missing}, unless another path has been asked for since.
async function load(into, part, path, again) {
  const asked = (into.asked ??= {});
  if (asked[part] === path && !again) return;
  asked[part] = path;
  let answer;
  try {
    answer = path && { path, value: await get(path) };
  } catch (error) {
    if (![400, 404, 409].includes(error.status) || part !== "details") {
      if (asked[part] === path) delete asked[part];
      throw error;
    }
    answer = { path, missing: error.message };
  }
  if (asked[part] === path) into[part] = answer;
}

export const chosenStage = () => (stages.includes(chosen("stage")) ? chosen("stage") : "");

function jobsPath() {
  const query = new URLSearchParams({ stage: chosenStage(), page: chosenPage("jobPage") });
  for (const name of ["queue", "user", "reason", "text"]) query.set(name, chosen(name));
  query.set("node", chosen("on"));
  return `ui/data/jobs?${query}`;
}

export function detailsPath() {
  const isName = (text) => /^[A-Za-z0-9][\w.-]*$/.test(text); // Anything else could lead to another route.
  if (isName(chosen("job"))) return `ui/data/jobs/${chosen("job")}`;
  return isName(chosen("node")) ? `v1/nodes/${chosen("node")}` : null;
}
