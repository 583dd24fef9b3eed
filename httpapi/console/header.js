// What every view has above it: the broker's state, and the banners.

import { $, say, showNotes } from "./dom.js";
import { problemsOf } from "./fleet.js";
import { status } from "./status.js";
import { age, moment, number } from "./words.js";

export const outboxNote = (box) => box?.oldest
  && `${number(box.messages)} waiting, ${number(box.parked)} parked, ${Math.floor((100 * box.bytes) / box.max_bytes)}% full. The oldest came ${age(box.oldest)} ago.`;

export function showHeader() {
  const { broker, routes, replicas, subscriptions } = status;
  say($("#service"), status.service);
  say($("#broker"), ...(!broker.connected ? ["Broker disconnected", "bad"] : broker.blocked ? ["Broker blocked", "warn"] : ["Broker connected", "good"]));
  say($("#replica-count"), replicas.length, replicas.some((replica) => problemsOf(replica).length) ? "warn" : "quiet");
  const notReady = !subscriptions.some((sub) => sub.broken) && !status.delayed?.broken && status.not_ready; // the overview says what is broken
  showNotes($("#banners"), [
    ["Not fully working", notReady, "bad"],
    ["The broker cannot be used in full", !notReady && broker.fault, "bad"],
    ["The saved routes are refused, and older ones run", routes.error, "warn"],
    ["Events wait in this replica’s outbox", outboxNote(status.outbox), "warn"],
  ]);
}

export function showConnectionLost(error) {
  document.title = "No connection · Hopgate";
  say($("#broker"), "No connection", "bad");
  showNotes($("#banners"), [["Connection lost", `${error.message} ${status ? `These figures are from ${moment(status.at)}. ` : ""}Trying again.`, "bad"]]);
}
