// Draws a trace's records, with one timeline for each message.

import { toList, toSubscription, toTrace } from "./address.js";
import { contentNodes } from "./content.js";
import { $, $$, clone, fill, onPress, say, showNotes } from "./dom.js";
import { subscriptionNamed } from "./status.js";
import { clock, day, duration, joined, moment } from "./words.js";

// Each event has its words, its tone, and what they leave unsaid.
const EVENTS = {
  routed: ["Published", "good"],
  unrouted: ["Published, but no queue took it", "warn"],
  fired: ["Published without a confirm", "good"],
  parked: ["Set aside in the outbox", "bad", "The broker has refused it, and it is tried again."],
  spooled: ["Put in the outbox", "warn", "It goes to the broker when that is back."],
  delayed: ["Accepted with a delay", "idle"],
  released: ["Published, since its time had come", "good"],
  released_unrouted: ["Published at its time, but no queue took it", "warn"],
  overdue: ["Could not be published at its time", "bad", "It is kept, and tried again."],
  repeated: ["Sent again by its publisher", "quiet", "It got the first answer, and was not published twice."],
  unknown: ["Sent, but not confirmed", "warn", "It may or may not be in a queue."],
  delivered: ["Delivered", "good"],
  retried: ["Failed", "warn"],
  excused: ["Failed during an outage", "warn", "This cost no attempt."],
  postponed: ["Put off during an outage", "warn", "This cost no attempt."],
  dead_lettered: ["Dead-lettered", "bad"],
  filtered: ["Left out by the filter", "quiet"],
  duplicate: ["Skipped as a duplicate", "quiet"],
  expired: ["Dropped past its deadline", "warn"],
  refused: ["Answered with a failure", "bad"],
  moved: ["Moved from the external queue", "quiet", "It waits in the subscription’s own queue."],
  replayed: ["Replayed by an operator", "idle"],
  mended: ["Replayed with a mended body", "idle"],
  purged: ["Deleted by an operator", "idle"],
  hastened: ["Retried early by an operator", "idle"],
  resent: ["Replayed from the retained messages", "idle"],
};

// The options are the id that was searched for, if one was; whether the responses are decrypted; and a way to have them so.
export function showTimeline(records, options) {
  const messages = Map.groupBy(records, (record) => record.id);
  const cards = [...messages].map(([id, own]) => {
    const first = (field) => own.find((record) => record[field])?.[field];
    const cause = first("causation_id");
    const card = fill(clone("#timeline"), { type: first("type") ?? "Message", id, day: day(own[0].at) });
    card.classList.toggle("caused", options.id ? id !== options.id : messages.has(cause));
    $("[data-slot=id]", card).href = toTrace({ q: id, by: "id" });
    showOrigin($(".cause", card), cause, "id");
    showOrigin($(".correlation", card), first("correlation_id"), "correlation");
    showNotes($(".notes", card), describeWait(own));
    $("ol", card).append(...own.map((record, i) => createRecord(record, own[i - 1], own.slice(i + 1), options)));
    return card;
  });
  $("#timelines").replaceChildren(...cards);
}

function showOrigin(node, q, by) {
  node.hidden = !q;
  say($("a", node), q).href = toTrace({ q, by });
}

// Returns a note if the records end before a delayed message has been published.
function describeWait(records) {
  const last = records.findLast(({ event, subscription, next_at: due }) => subscription || due || ["released", "released_unrouted", "overdue"].includes(event));
  if (last?.event === "overdue") return [["Overdue", "The search found no record that it has been published since.", "bad"]];
  if (!last?.next_at || last.subscription) return [];
  if (new Date(last.next_at) > Date.now()) return [["Still waiting", `No subscription gets it before ${moment(last.next_at)}.`, "idle"]];
  return [["Due", "Its time has come, but the search found no record that it has been published.", "warn"]];
}

function describeCall({ attempt, redelivered, status, code, cause, took_ms: took, client, replica }) {
  const answer = status && code !== `HTTP_${status}` && `HTTP ${status}`;
  return joined([attempt && `attempt ${attempt}`, redelivered && "redelivered", answer, code, cause, took !== undefined && duration(took), client && `by ${client}`, replica && `on ${replica}`]);
}

function describeNext({ at, subscription, next_at: next }) {
  if (!subscription) return next && `Due at ${moment(next)}.`;
  return next && `Next attempt due ${duration(Math.max(0, new Date(next) - new Date(at)))} later, at ${day(next) === day(at) ? clock(next) : moment(next)}.`;
}

function createRecord(record, previous, later, { decrypted, decrypt }) {
  const { at, event, id, subscription, response } = record;
  const [words, tone, remark] = EVENTS[event] ?? [event, "quiet"];
  const row = fill(clone("#record"), {
    day: previous && day(previous.at) !== day(at) ? day(at) : "",
    time: clock(at, 3),
    event: [words, tone],
    subscription,
    call: describeCall(record),
    detail: record.detail,
    next: joined([remark, describeNext(record)], " "),
  });
  row.dataset.tone = tone;
  $("time", row).title = moment(at);
  const exists = subscriptionNamed(subscription);
  if (exists) $("[data-slot=subscription]", row).href = toSubscription(subscription);

  const stillDead = event === "dead_lettered" && !later.some((other) => other.subscription === subscription);
  if (exists && stillDead) Object.assign($(".to-letter", row), { hidden: false, href: toList(subscription, "dead-letters", { search: id }) });

  if (response && decrypted) $(".content", row).append(...contentNodes(response));
  if (response && !decrypted) {
    const button = say($("button", row), response.encrypted ? "Decrypt the response" : "Show the response");
    button.hidden = false;
    onPress(button, async () => {
      const place = $$("#timelines li").indexOf(row);
      await decrypt();
      $$("#timelines li")[place]?.querySelector("pre")?.focus({ focusVisible: false });
    });
  }
  return row;
}
