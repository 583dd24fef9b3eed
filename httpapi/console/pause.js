// Pausing and resuming a subscription.

import { here } from "./address.js";
import { post, subscriptionPath, withQuery } from "./api.js";
import { $, onPress, say } from "./dom.js";
import { poll, status, subscriptionNamed } from "./status.js";
import { holders, joined, list, sentence } from "./words.js";

const [pause, resume, fallback, note] = [$("#pause"), $("#resume"), $("#this-replica"), $("#pause-note")];

export function resetPause() {
  say(note, "");
  fallback.hidden = true;
}

export function showPause(sub) {
  const focused = document.activeElement;
  const whom = status.alone ? "this replica" : "everywhere";
  say(pause, `Pause ${whom}`).hidden = sub.paused_by.includes(status.alone ? "replica" : "fleet");
  say(resume, `Resume ${whom}`).hidden = !sub.paused_by.length && !/\bresume\b/.test(sub.broken?.remedy);
  if (focused === pause && pause.hidden) resume.focus();
  if (focused === resume && resume.hidden) pause.focus();
}

function describe(action, { paused_by: pausedBy = [], unheard, replicas = [{ name: status.replica, obeyed: true }] }) {
  const names = (test) => list(replicas.filter(test).map((replica) => replica.name));
  const held = action === "resume" ? [...new Set([...pausedBy, ...replicas.flatMap((replica) => replica.paused_by ?? [])])] : [];
  const [obeyed, others] = [names((replica) => replica.obeyed), names((replica) => !replica.obeyed)];
  const text = joined([
    obeyed && `${action === "pause" ? "Paused on" : held.length ? "The resume has reached" : "Resumed on"} ${obeyed}.`,
    others && `Not confirmed by ${others}.`,
    unheard && `It is stored, but the replicas cannot be heard: ${unheard}.`,
    !unheard && !replicas.length && "It is stored, but no running replica has this queue.",
    held.length && `It is still held by ${holders(held)}.`,
  ], " ");
  return [text, others || unheard || held.length ? "warn" : "good"];
}

function offerThisReplica(action) {
  say(fallback, `${action === "pause" ? "Pause" : "Resume"} this replica alone`).hidden = false;
  onPress(fallback, () => act(action, "replica"));
}

async function act(action, scope = status.alone ? "replica" : "fleet") {
  const { name } = here();
  const defiesFile = action === "resume" && subscriptionNamed(name).paused_by.includes("file");
  say(note, action === "pause" ? "Pausing…" : "Resuming…", "busy");
  const answer = await post(withQuery(subscriptionPath(name, action), { scope })).catch((error) => error);
  await poll();
  if (here().name !== name) return;
  fallback.hidden = true;
  const failed = answer instanceof Error;
  if (failed) say(note, `The ${action} failed. ${sentence(answer.message)}`, "bad");
  else if (defiesFile && scope === "replica" && !answer.paused) say(note, `Resumed on ${status.replica}. The routes file still has “paused: true”, so a restart pauses it again.`, "warn");
  else say(note, ...describe(action, answer));
  if (scope === "fleet" && (failed || defiesFile)) offerThisReplica(action);
}

onPress(pause, () => act("pause"));
onPress(resume, () => act("resume"));
