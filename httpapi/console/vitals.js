// A subscription's figures and diagnosis, for its row and its page.

import { age, figure, holders, joined, moment, perSecond, sentence } from "./words.js";

const OLD_BACKLOG_MS = 10_000;
const UNCOUNTED = "The broker did not count its queues, so one may be missing";

export const vitals = (sub) => ({
  name: sub.name,
  state: [sub.label, sub.tone],
  delivered: figure(sub.rate, "", perSecond),
  flying: figure(sub.in_flight),
  backlog: figure(sub.backlog),
  retry: figure(sub.depth?.in_retry, "warn"),
  dead: figure(sub.depth?.dead, "bad"),
  reading: sub.depth?.being_read ? "being read" : "",
});

export const toneOf = (sub) => (sub.tone !== "bad" && (sub.trouble || sub.uncounted) ? "warn" : sub.tone);

export const detailOf = (failure) => (failure.detail ? `: ${failure.detail}` : "");

// Calls that fail now and then flip the state with each answer, and the trouble then says more.
const failsSteadily = ({ state, tone, trouble, last_failure: failure }) =>
  tone === "bad" && failure?.since && !(state === "failing" && trouble && new Date(trouble.since) < new Date(failure.since));

// The one line that a row has room for.
export function why(sub) {
  const { broken, trouble, last_failure: failure } = sub;
  if (broken) return [broken.reason, "bad"];
  if (sub.uncounted) return [UNCOUNTED, "warn"];
  if (failsSteadily(sub)) return [`${failure.code} for ${age(failure.since)}${detailOf(failure)}`, "bad"];
  if (sub.paused_by.length) return `Held by ${holders(sub.paused_by)}`;
  if (trouble) return [`For ${age(trouble.since)}: ${trouble.reason}`, toneOf(sub)];
  if (failure) return `Last failure: ${failure.code}, ${age(failure.at)} ago`;
  return (sub.messages.join(", ") || sub.external_queue || "") + (sub.forward ? ` → ${sub.forward}` : "");
}

// All that is known, as notes.
export function diagnosis(sub) {
  const { broken, trouble, last_failure: failure, paused_by: pausedBy } = sub;
  const byFile = pausedBy.includes("file") && "Resuming the fleet does not undo the file’s pause: remove it from the file.";
  return [
    ["Broken", broken && `Cause: ${broken.reason}. To mend it, ${broken.remedy}.`, "bad"],
    ["Trouble", trouble && `${sentence(trouble.reason)} First seen ${age(trouble.since)} ago, at ${moment(trouble.since)}.`, "warn"],
    [sub.label, joined([sub.meaning, failsSteadily(sub) && `Calls have failed since ${moment(failure.since)}.`], " "), sub.tone],
    ["Held", pausedBy.length && joined([`By ${holders(pausedBy)}.`, byFile], " "), "idle"],
    ["No counts", sub.uncounted && !trouble && sentence(UNCOUNTED), "warn"],
    ["Backlog", sub.backlog && Date.now() - new Date(sub.backlog_since) > OLD_BACKLOG_MS && `Its oldest message came about ${age(sub.backlog_since)} ago.`, "quiet"],
    ["Last failure", failure && `${failure.code}, ${age(failure.at)} ago${detailOf(failure)}.`, "quiet"],
  ];
}
