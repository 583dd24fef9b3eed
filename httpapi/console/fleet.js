// The replicas.

import { $, clone, fill, reconcile, say, showNotes } from "./dom.js";
import { status } from "./status.js";
import { age, joined, moment, plural, sentence } from "./words.js";

const speaking = () => status.replicas.filter((replica) => !replica.silent);

// Of two values that are equally common, that of the replica that answers counts as the usual one.
function isUnusual(replica, field) {
  const weight = (value) => speaking().filter((other) => other[field] === value).reduce((n, other) => n + (other.name === status.replica ? 1.5 : 1), 0);
  return !replica.silent && speaking().some((other) => weight(other[field]) > weight(replica[field]));
}

// Each problem is a note. A version that differs is none, since every upgrade has that.
export function problemsOf(replica) {
  if (replica.silent) return [["Silent", `It last reported ${age(replica.seen_at)} ago and did not say goodbye. The sums leave it out.`, "bad"]];
  const { problem, behind_since: behind } = replica.history ?? {};
  return [
    ["Not fully working", replica.not_ready && sentence(replica.not_ready), "bad"],
    ["Routes differ", isUnusual(replica, "routes") && "It runs other routes files than the rest of the fleet.", "warn"],
    ["Routes refused", replica.stale_routes && "Its saved routes are refused, and older ones run. Its log says why.", "warn"],
    ["History", joined([problem && sentence(problem), behind && `It has written no record since ${moment(behind)}.`], " "), "warn"],
  ].filter(([, text]) => text);
}

function describeHistory(history) {
  if (!history) return ["Off", "quiet"];
  if (history.behind_since) return ["Behind", "warn"];
  return history.dropped ? [`${plural(history.dropped, "record")} dropped`, "warn"] : "On";
}

function showReplica(node, replica) {
  const problems = problemsOf(replica);
  fill(node, {
    name: replica.name,
    answers: replica.name === status.replica && !replica.silent ? "Serves this page" : "",
    state: replica.silent ? ["Silent", "bad"] : replica.not_ready ? ["Not fully working", "bad"] : ["Ready", "good"],
    version: [replica.version, isUnusual(replica, "version") ? "warn" : ""],
    routes: [replica.routes, isUnusual(replica, "routes") ? "warn" : ""],
    started: `${age(replica.started_at)} ago`,
    history: describeHistory(replica.history),
  });
  showNotes($(".notes", node), problems);
}

export function countReplicas() {
  const silent = status.replicas.length - speaking().length;
  return plural(speaking().length, "replica") + (silent ? `, and ${silent} silent` : "");
}

function update() {
  const kinds = (field) => new Set(speaking().map((replica) => replica[field])).size;
  say($("#fleet h1"), countReplicas());
  say($("#fleet-summary"), speaking().length < 2 ? "" : `They run ${kinds("version") > 1 ? `${kinds("version")} versions` : "one version"}, with ${kinds("routes") > 1 ? "different" : "the same"} routes.`);
  showNotes($("#alone"), [["This replica works alone", status.alone && sentence(status.alone), "quiet"]]);
  // A replica that has been restarted shares its name with the silent one before it.
  const rows = status.replicas.map((replica) => ({ name: `${replica.name} ${replica.started_at}`, replica }));
  reconcile($("#replicas"), rows, () => clone("#replica-row"), (node, { replica }) => showReplica(node, replica));
}

export const fleet = { root: $("#fleet"), update };
