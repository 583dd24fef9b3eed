// Numbers, times and states as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const conjunction = new Intl.ListFormat("en-GB");

export const exact = (n) => n.toLocaleString("en");
export const number = (n) => (n < 100_000 ? exact(n) : compact.format(n));
export const plural = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;
export const perSecond = (n) => `${compact.format(n < 10 ? n : Math.round(n))}/s`;
export const figure = (n, tone, format = number) => [n === undefined ? "–" : format(n), n ? tone : "quiet"];
export const list = (words) => conjunction.format(words);
export const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/([^.?])$/, "$1.");

export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
export const period = (from, to) => `from ${moment(from)} to ${day(from) === day(to) ? clock(to) : moment(to)}`;
export const clock = (time, fractionalSecondDigits) =>
  new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", fractionalSecondDigits });

export function span(ms) {
  const seconds = Math.max(0, ms / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const age = (time) => span(Date.now() - new Date(time));

export function duration(ms) {
  if (ms >= 120_000) return span(ms);
  return ms < 1000 ? `${Number(ms.toFixed(ms < 10 ? 1 : 0))}\u00a0ms` : `${Number((ms / 1000).toFixed(1))}\u00a0s`;
}

// The worst comes first.
export const STATES = {
  broken: { label: "Broken", tone: "bad" },
  endpoint_down: { label: "Endpoint down", tone: "bad", meaning: "The endpoint is only probed, and messages wait until it answers." },
  no_consumer: { label: "No consumer", tone: "bad", meaning: "A replica is not consuming the queue." },
  failing: { label: "Failing", tone: "bad", meaning: "The last call to the webhook failed." },
  paused: { label: "Paused", tone: "idle" },
  standby: { label: "Standby", tone: "idle", meaning: "The queue delivers to another replica, to keep the order. A standby takes over if that one stops." },
  running: { label: "Running", tone: "good" },
};

// A newer replica may report a state that this page does not know.
export const stateOf = (state) => STATES[state] ?? { label: state, tone: "warn" };

const HOLDERS = { file: "“paused: true” in the routes file", replica: "a pause of a single replica", fleet: "a pause of the fleet" };

export const holders = (pausedBy) => list(pausedBy.map((holder) => HOLDERS[holder] ?? holder));
