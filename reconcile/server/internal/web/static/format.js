// Numbers, amounts and times as people read them.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const dated = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
};
const builtIn = new Map([["gpu", "GPUs"], ["cpu", "CPU cores"], ["memory", "Memory"]]);

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${whole > 0 ? Math.min(100, (100 * part) / whole) : 0}%`;
export const words = (code) => code.replaceAll("_", " ");
export const moment = dated({ dateStyle: "medium", timeStyle: "medium" });
export const minute = dated({ dateStyle: "medium", timeStyle: "short" });
export const monthAndDay = dated({ month: "short", day: "numeric" });
export const weekday = dated({ weekday: "short" });
export const timeOfDay = dated({ timeStyle: "medium" });
export const hourOfDay = dated({ timeStyle: "short" });
export const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
export const resourceName = (resource) => builtIn.get(resource) ?? resource;
export const joined = (...texts) => texts.filter(Boolean).join(" · ");

export function quantity(resource, value) {
  if (resource !== "memory" || value === 0) return number(value);
  const power = Math.min(5, Math.floor(Math.log2(value) / 10));
  return `${rounded.format(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

// resourcesOf lists what any of the amounts has some of, GPUs first.
export function resourcesOf(...amounts) {
  const named = new Set(amounts.flatMap((amount) => Object.keys(amount).filter((resource) => amount[resource] > 0)));
  return [...[...builtIn.keys()].filter((resource) => named.delete(resource)), ...[...named].sort()];
}

export function amount(of) {
  return joined(...resourcesOf(of).map((resource) => quantity(resource, of[resource]) + (resource === "memory" ? "" : " " + resource)));
}

// gpuNeeds is what a job asks of its GPUs, apart from their number.
export const gpuNeeds = (job) => joined(job.gpu_memory && `${quantity("memory", job.gpu_memory)} GPU memory`, job.gpu_types?.join(" or "));

// daysAfter returns the midnight, in the viewer's time zone, that begins the day so many after that of a time.
export function daysAfter(time, days) {
  const date = new Date(time);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);
}

export function duration(milliseconds, round = Math.floor) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([least]) => seconds >= 2 * least) ?? [1, "s"];
  return `${round(seconds / size)} ${unit}`;
}
