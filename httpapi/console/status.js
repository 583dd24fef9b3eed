// Polls the fleet's status.

import { get } from "./api.js";
import { STATES, stateOf } from "./words.js";

const POLL_MS = 1000;

export let status; // the latest report
export const subscriptionNamed = (name) => status.subscriptions.find((sub) => sub.name === name);
export const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);

let timer;
let polls = 0;

// Each poll ends in a "status" event. Its detail is the error, if there was one.
export async function poll() {
  stopPolling();
  const mine = polls;
  if (document.hidden) return;
  const report = await get("status", { scope: "fleet" }, AbortSignal.timeout(8000)).catch((error) => error);
  if (mine !== polls) return; // overtaken by a later poll, or by the sign-in form
  timer = setTimeout(poll, POLL_MS);
  const failed = report instanceof Error;
  if (!failed) status = digest(report);
  dispatchEvent(new CustomEvent("status", { detail: failed ? report : null }));
}

export function stopPolling() {
  polls++;
  clearTimeout(timer);
}

const rate = (item, ...outcomes) => sum(outcomes, (outcome) => item.rates?.[outcome]);

function digest(report) {
  return {
    ...report,
    at: Date.now(),
    replicas: report.replicas ?? [],
    delayed: report.delayed && digestDelayed(report.delayed),
    retained: report.retained ?? [],
    messages: report.messages.map((message) => ({
      name: message.name,
      rate: rate(message, "routed", "unrouted", "fired", "spooled", "delayed"), // a release would count a delayed one twice
      failures: rate(message, "invalid", "failed", "unknown"),
    })),
    subscriptions: report.subscriptions.map((sub) => digestSubscription(sub, report.broker))
      .sort((a, b) => a.rank - b.rank || b.troubled - a.troubled || a.name.localeCompare(b.name, "en", { numeric: true })),
  };
}

// The depth leaves out an overdue message while a replica tries it, and the last failure bridges that time.
function digestDelayed(delayed) {
  return { ...delayed, troubled: Boolean(delayed.broken || delayed.depth?.overdue || delayed.last_failure) };
}

function digestSubscription(sub, broker) {
  const uncounted = !sub.depth && broker.connected; // without a broker none is counted, which a banner says
  const working = ["running", "standby"].includes(sub.state);
  return {
    ...sub,
    ...stateOf(sub.state),
    messages: sub.messages ?? [],
    paused_by: sub.paused_by ?? [],
    rank: Object.keys(STATES).indexOf(working && sub.trouble ? "failing" : sub.state), // so that its row does not jump with each call
    uncounted,
    troubled: Boolean(!working || uncounted || sub.broken || sub.trouble || sub.depth?.dead),
    backlog: sub.depth && sub.depth.backlog + sub.held,
    rate: rate(sub, "delivered"),
    traffic: rate(sub, "delivered", "retried", "dead_lettered", "filtered", "duplicate", "expired", "refused"),
  };
}
