// The tabs of dead letters and of retries: reading, following the count, and acting.

import { go, toList } from "./address.js";
import { ACTIONS, changeLetters, changeListing } from "./changes.js";
import { $, $$, onPress, say } from "./dom.js";
import { differ, forget, gauge, isSmall, read, recall } from "./listings.js";
import { subscriptionNamed } from "./status.js";
import { pickAll, pickedLetters, showTable } from "./table.js";
import { clock, exact, joined, plural, sentence } from "./words.js";

const SETTLE_MS = 1500;
const [root, outcome, progress] = [$("#list"), $("#outcome"), $("#list-note")];

let source, page, visit; // from the address
let listing; // the one on show
let reading; // aborts the read under way
let changing = 0;
let steady; // the queue's gauge, and since when it has been so

const nounOf = ({ kind }) => (kind === "retries" ? "waiting message" : "dead letter");

function open({ name, page: kind, query }, signal) {
  source = { name, kind, search: query.search, cause: query.cause, code: query.code, after: query.after };
  page = Math.max(1, parseInt(query.page, 10) || 1);
  visit = signal;
  steady = undefined;
  $("#search").value = query.search ?? "";
  say(outcome, "");
  say(progress, "");
  pickAll(false);
  const known = recall(source);
  show(known);
  if (!known || (isSmall(source) && differ(known.gauge, gauge(source)))) load();
}

async function load() {
  reading?.abort();
  const mine = (reading = new AbortController());
  const signal = AbortSignal.any([visit, mine.signal]);
  const { count } = gauge(source);
  if (!listing || !isSmall(source)) say(progress, count ? `Reading all ${plural(count, nounOf(source))}…` : "Reading the queue…", "busy");
  const answer = await read(source, signal).catch((error) => error);
  if (reading === mine) reading = undefined;
  if (signal.aborted) return;
  if (answer instanceof Error) return say(progress, sentence(answer.message), answer.status < 500 ? "quiet" : "bad");
  say(progress, "");
  steady = undefined;
  show(answer);
}

function show(next) {
  listing = next;
  const { broadcast } = subscriptionNamed(source.name);
  const offered = source.kind === "retries" ? ["retry"] : broadcast ? ["delete"] : ["replay", "delete"];
  for (const button of $$("[data-action]", root)) button.hidden = !offered.includes(button.dataset.action);
  $("#broadcast").hidden = !broadcast || source.kind === "retries";
  $("#listing").hidden = !listing?.total;
  $("#no-letters").hidden = !listing || listing.total > 0;
  if (listing) {
    showTable(listing, page);
    showButtons();
  }
  showFreshness();
}

function showButtons() {
  const picked = pickedLetters().length;
  // To the API an empty code means any, so such a group may not be selectable by itself.
  const ambiguous = source.cause && !source.code && listing.groups.length > 1;
  for (const button of $$("[data-action]", root)) {
    const { verb } = ACTIONS[button.dataset.action];
    say(button, joined([verb, picked ? `${picked} selected` : `all ${exact(listing.total)}`, verb === "Retry" && "now"], " "));
    button.disabled = !picked && !!ambiguous;
  }
}

function describeNone() {
  if (source.search || source.cause) return `No ${nounOf(source)} matches.`;
  if (source.kind === "retries") return "Nothing waits in retry.";
  return listing.gauge.beingRead && gauge(source).count ? "Someone else is reading the dead letters." : "No dead letters.";
}

function showFreshness() {
  if (!listing) return say($("#read-at"), "");
  const now = gauge(source);
  const changed = now.count !== undefined && !now.beingRead && !reading && !changing && differ(listing.gauge, now);
  say($("#read-at"), joined([`Read at ${clock(listing.as_of)}.`, changed && `The queue has changed, and now holds ${exact(now.count)}.`], " "), changed ? "warn" : "quiet");
  say($("#no-letters"), describeNone());
  $("#clear").hidden = listing.total > 0 || !(source.search || source.cause);
}

// A small queue is read again once it has changed and settled, unless that would move what the operator has picked.
function update() {
  const now = gauge(source);
  if (!steady || now.beingRead || differ(steady, now)) steady = { ...now, since: Date.now() };
  const outdated = listing && (differ(listing.gauge, now) || listing.doubtful);
  const idle = !reading && !changing && !pickedLetters().length && !progress.textContent;
  if (outdated && idle && isSmall(source) && Date.now() - steady.since >= SETTLE_MS) load();
  showFreshness();
}

function recover() {
  if (outcome.dataset.tone === "bad") say(outcome, outcome.textContent, "quiet"); // it may tell of repeats, so it stays
  if (progress.dataset.tone === "bad") load();
}

async function act(action) {
  const [from, picked] = [source, pickedLetters()];
  const isHere = () => !visit.aborted && source.name === from.name && source.kind === from.kind;
  const tell = (...note) => isHere() && say(outcome, ...note);
  changing++;
  const done = await (picked.length ? changeLetters(action, from, picked, tell) : changeListing(action, listing, tell));
  changing--;
  if (done === undefined || !isHere()) return;
  if (done) pickAll(false);
  if (recall(source)) show(recall(source));
  else await load();
  if (!visit.aborted && document.activeElement === document.body) outcome.focus(); // its button has gone
}

for (const button of $$("[data-action]", root)) onPress(button, () => act(ACTIONS[button.dataset.action]));
$("#listing").addEventListener("change", showButtons);
$("#clear").onclick = () => go(toList(source.name, source.kind));
$("#search-letters").onsubmit = (event) => {
  event.preventDefault();
  go(toList(source.name, source.kind, { search: $("#search").value.trim() }));
};
onPress($("#refresh"), () => {
  say(outcome, "");
  forget(source);
  return load();
});

export const list = { root, open, update, recover };
