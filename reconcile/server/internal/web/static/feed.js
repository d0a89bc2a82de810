// Keeps what the server last said, and asks again for as long as someone looks.

import { chosen, chosenPage } from "./choices.js";

const tokenKey = "clusterctl-token";
const leastPause = 2000;
const patience = 30_000;
// An answer that takes longer than this makes what is shown stale.
const overdueAfter = 8000;
const retryAfter = 15_000;
const stages = ["running", "pending", "finished", "failed", "all"];

// feed is signedIn, and then either refusal or: overview, jobs, history and details as they arrive,
// heardAt, trouble while refreshing fails, and the answers that aside keeps.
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

// call is the only place that sends the token. A browser never adds it by itself, as it would a
// cookie, so no other site can make a request in the viewer's name.
export async function call(path, method = "GET") {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` };
  const response = await fetch(path, { method, headers, cache: "no-store", redirect: "error", signal: AbortSignal.timeout(patience) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({})); // A proxy answers in its own way.
  throw new Refusal(response.status, refusal.message ?? `the server answered with status ${response.status}`);
}

export const explainFailure = (error) => (error instanceof Refusal ? error.message : "the server does not answer");

function fail(into, error) {
  if (into !== feed) return;
  if (error.status === 401 || error.status === 403) signOut(error.message);
  else into.trouble = explainFailure(error);
}

export async function refresh() {
  clearTimeout(timer);
  if (isRefreshing || document.hidden || !feed.signedIn) return;
  const into = feed;
  isRefreshing = true;
  const overdue = setTimeout(() => {
    into.trouble ??= "the server is slow to answer";
    changed();
  }, overdueAfter);
  try {
    const overview = await call("ui/data/overview");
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
  return Promise.all([
    load(into, "jobs", jobsPath(), again),
    load(into, "details", openPanel().path, again),
    load(into, "history", historyPath(overview), false),
  ]);
}

// load sets into[part] to {path, value} or {path, missing}, unless another path has been asked for since.
async function load(into, part, path, again) {
  const asked = (into.asked ??= {});
  if (asked[part] === path && !again) return;
  asked[part] = path;
  let answer;
  try {
    answer = path && { path, value: await call(path) };
  } catch (error) {
    if (![400, 404, 409].includes(error.status) || part !== "details") {
      if (asked[part] === path) delete asked[part];
      throw error;
    }
    answer = { path, missing: error.message };
  }
  if (asked[part] === path) into[part] = answer;
}

// answerTo returns what aside has for a part: {value, heardAt} once it has been read, missing if the last
// try failed, at when that try ended, and isAsking.
export function answerTo(part, path) {
  const answer = feed.asides?.get(part);
  return answer?.path === path ? answer : {};
}

// aside is answerTo, and asks if that is older than life. It is for what is slow or may fail by
// itself: no refresh waits for it, and its failure does not make the page stale.
export function aside(part, path, life, read = (path) => call(path)) {
  const answer = Object.assign(answerTo(part, path), { path });
  const isDue = !answer.at || Date.now() - answer.at > (answer.missing ? Math.min(life, retryAfter) : life);
  if (isDue && !answer.isAsking && !document.hidden && !feed.trouble) {
    (feed.asides ??= new Map()).set(part, answer);
    answer.isAsking = true;
    read(path, answer.value)
      .then((value) => ({ value, heardAt: Date.now(), missing: undefined }), (error) => ({ missing: explainFailure(error) }))
      .then((outcome) => {
        Object.assign(answer, outcome, { at: Date.now(), isAsking: false });
        changed();
      });
  }
  return answer;
}

export const chosenStage = () => (stages.includes(chosen("stage")) ? chosen("stage") : "");

export function jobsPath() {
  const query = new URLSearchParams({ stage: chosenStage(), page: chosenPage("jobPage"), mine: Boolean(chosen("mine")) });
  for (const name of ["queue", "user", "reason", "text"]) query.set(name, chosen(name));
  query.set("node", chosen("on"));
  return `ui/data/jobs?${query}`;
}

// The history changes only with the version. A fragment is not sent.
export const historyPath = ({ status }) => `v1/versions?before=${chosenPage("before")}#${status.cluster_id}.${status.version}`;

// openPanel returns the kind of panel that is open, if any, and the path that refreshes it.
export function openPanel() {
  const isName = (text) => /^[A-Za-z0-9][\w.-]*$/.test(text); // Anything else could lead to another route.
  if (isName(chosen("job"))) return { kind: "job", path: `ui/data/jobs/${chosen("job")}` };
  if (isName(chosen("node"))) return { kind: "node", path: `v1/nodes/${chosen("node")}` };
  return chosenPage("version") > 0 ? { kind: "version" } : {};
}
