// The search for a message's history.

import { go, toTrace } from "./address.js";
import { get } from "./api.js";
import { $, element, say, showNotes } from "./dom.js";
import { showTimeline } from "./timeline.js";
import { joined, moment, period, plural, sentence } from "./words.js";

const [root, form, note] = [$("#trace"), $("#trace-form"), $("#trace-note")];
const KINDS = { id: "message id", correlation: "correlation id" };

let query, visit; // from the address
let searching; // aborts the search under way

function open(address, signal) {
  ({ query } = address);
  visit = signal;
  signal.onabort = () => showResults([]); // no plaintext stays in the page
  const since = query.since ?? "";
  if (![...form.since.options].some(({ value }) => value === since)) form.since.add(new Option(`Since ${since}`, since));
  form.since.value = since;
  form.q.value = query.q ?? "";
  $("#trace-help").hidden = !!query.q;
  $("#stop").hidden = true;
  say(note, "");
  if (query.q) search(false);
  else form.q.focus();
}

// Tries the text as an id, and then as a correlation id, unless the address says which it is.
async function search(decrypt) {
  searching?.abort();
  searching = new AbortController();
  const signal = AbortSignal.any([visit, searching.signal]);
  const results = [];
  $("#stop").hidden = false;
  for (const by of Object.hasOwn(KINDS, query.by) ? [query.by] : Object.keys(KINDS)) {
    say(note, decrypt ? "Reading the history again, with the responses…" : `Searching the history for this ${KINDS[by]}… A shorter time is quicker.`, "busy");
    const answer = await get("trace", { [by]: query.q, since: query.since, full: query.full === "true", decrypt }, signal).catch((error) => error);
    if (signal.aborted) return;
    if (answer instanceof Error) return finish(sentence(answer.message), answer.status === 404 ? "quiet" : "bad");
    results.push({ ...answer, by });
    if (answer.records.length) break;
  }
  finish("");
  const found = results.at(-1);
  if (!found.records.length) return showResults(results);
  // Whoever opens this address again is spared the search that found nothing.
  query = { ...query, by: found.by };
  history.replaceState(null, "", toTrace(query));
  showResults([found], decrypt);
}

function finish(text, tone) {
  $("#stop").hidden = true;
  say(note, text, tone);
}

function describeCoverage({ by, records, from, to }) {
  const covered = from && period(from, to);
  if (records.length) return `${plural(records.length, "record")}, found by ${KINDS[by]}. ${covered ? `The search covered the time ${covered}.` : "The search covered no time in full, so there may be more."}`;
  return covered ? `No record with this ${KINDS[by]} ${covered}.` : `The search for this ${KINDS[by]} covered no time, so it says nothing of the message.`;
}

function describeGap({ from, to, replica, dropped, reason }) {
  const time = from && to ? period(from, to) : from ? `since ${moment(from)}` : to && `before ${moment(to)}`;
  return joined([sentence(joined([time || "at any time", replica && `on ${replica}`], ", ")), sentence(reason), dropped && `${plural(dropped, "record")} dropped.`], " ");
}

function showResults(results, decrypted) {
  const { records = [], stopped, by } = results.at(-1) ?? {};
  // Two searches meet the same gaps, though one that begins at a relative time has moved a little.
  const gaps = new Map(results.flatMap((result) => result.gaps).map((gap) => [joined([gap.to, gap.replica, gap.reason]), gap]));
  $("#coverage").replaceChildren(...results.map((result) => say(element("p"), describeCoverage(result), records.length ? "quiet" : "")));
  $("#gaps").hidden = !gaps.size;
  $("#gaps ul").replaceChildren(...[...gaps.values()].map((gap) => say(element("li"), describeGap(gap))));
  showNotes($("#cut-short"), [["Too many records", stopped === "limit" && "The search stopped early. Choose a shorter time, or trace one message by its id.", "warn"]]);
  $("#finished").hidden = stopped !== "finished";
  $("#search-on").href = toTrace({ ...query, full: true });
  showTimeline(records, { id: by === "id" ? query.q : undefined, decrypted, decrypt: () => search(true) });
}

for (const each of [form, $("#find")]) {
  each.onsubmit = (event) => {
    event.preventDefault();
    go(toTrace({ q: each.q.value.trim(), since: each.since?.value }));
    $("#find").reset();
  };
}
form.since.onchange = () => form.q.value && form.requestSubmit();
$("#stop").onclick = () => {
  searching.abort();
  finish("The search was stopped before it had an answer.", "quiet");
};

export const trace = { root, open, recover: () => note.dataset.tone === "bad" && search(false) };
