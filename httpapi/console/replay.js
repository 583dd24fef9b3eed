// The tab that replays retained messages: a dry run counts them, and its resume then selects exactly those.

import { postForLines, subscriptionPath } from "./api.js";
import { agreed } from "./changes.js";
import { $, element, reconcile, say } from "./dom.js";
import { status } from "./status.js";
import { exact, joined, list, plural, sentence } from "./words.js";

const REPLAY = { verb: "Replay", consequence: "They go to the back of this subscription’s queue, and no other’s, in order and with their ids. Its dedup does not skip them." };
const MOST_IDS_NAMED = 5;
const [form, count, goOn, stop] = [$("#replay-form"), $("#replay-count"), $("#replay-go-on"), $("#replay-stop")];

// Each subscription has a job, so that leaving the view does not stop a replay or lose its place. A job has:
//   note, notes  what it says, and what the streams do not cover
//   request      which aborts the request under way, if there is one
//   progress     the last line of that request
//   plan         what was agreed to and is not all sent: its ids, notes, rate and resume, and how many are counted and sent
const jobs = new Map();
let job, visit; // on show

export const canReplay = (sub) => !sub.broadcast && status.retained.some(({ messages }) => messages.some((name) => sub.messages.includes(name)));

function open({ name }, signal) {
  if (job?.name !== name) form.reset();
  if (!jobs.has(name)) jobs.set(name, { name, note: [""], notes: [] });
  [job, visit] = [jobs.get(name), signal];
  if (job.plan) form.rate.value = job.plan.rate ?? "";
  show();
}

function show() {
  const { note, notes, request, progress, plan } = job;
  const focused = document.activeElement;
  count.ariaDisabled = request ? "true" : null;
  stop.hidden = !request;
  say(goOn, plan && `Go on with the other ${exact(plan.counted - plan.sent)}`).hidden = !!request || !plan;
  if (focused === stop && stop.hidden) (plan ? goOn : count).focus();
  say($("#replay-note"), ...note);
  reconcile($("#replay-notes"), [...new Set(notes)].map((name) => ({ name })), ({ name }) => say(element("p.note"), name, "warn"));
  $("#replay-progress").hidden = !progress;
  if (!progress) return;
  $("#replay-progress progress").value = progress.scanned / (progress.total || 1);
  say($("#replay-progress span"), progress.words);
}

function tell(own, ...note) {
  own.note = note;
  show();
}

// Hands each line to onLine, which returns it in words. It returns the last line, or else why that did not come.
async function follow(own, body, note, onLine, ...signals) {
  own.request = new AbortController();
  const signal = AbortSignal.any([own.request.signal, ...signals]);
  tell(own, note, "busy");
  $("#replay-note").scrollIntoView({ block: "nearest" });
  try {
    for await (const line of postForLines(subscriptionPath(own.name, "replay"), body, signal)) {
      own.progress = { ...line, words: onLine(line) };
      if (line.error) throw new Error(line.error.detail);
      if (line.finished) return { last: line };
      show();
    }
  } catch (error) {
    // The times are the only fields that the form lets through malformed.
    const why = error.code === "invalid_json" ? "Since and Until must each be a duration such as 90m or 2d, or a time such as 2026-01-31T08:00:00Z." : sentence(error.message);
    return { failure: !signal.aborted && why };
  } finally {
    own.request = own.progress = undefined;
  }
}

function describeMissing(ids) {
  const others = ids.length - MOST_IDS_NAMED;
  return `Not found among the messages that this subscription takes: ${list([...ids.slice(0, MOST_IDS_NAMED), ...(others > 0 ? [plural(others, "other")] : [])])}.`;
}

async function countAndAsk(own) {
  const lines = form.ids.value.split("\n").map((line) => line.trim()).filter(Boolean);
  const ids = lines.length ? lines : undefined;
  const [since, until] = [form.since, form.until].map((field) => field.value.trim() || undefined);
  const describe = ({ done, scanned, total }) => `${exact(done)} found, ${exact(scanned)} of ${exact(total)} read`;
  own.notes = [];
  const { last, failure } = await follow(own, { since, until, ids, dry_run: true }, "Counting…", describe, visit);
  if (!last) return tell(own, failure || "The count was stopped. Nothing was sent.", failure ? "bad" : "quiet");

  own.notes = [...(last.notes ?? []), ...(last.missing ? [describeMissing(last.missing)] : [])];
  if (!last.done) return tell(own, "No retained message matches. Nothing was sent.", "quiet");
  tell(own, "");
  const question = `Replay ${plural(last.done, "retained message")} to ${own.name}?`;
  if (!(await agreed(REPLAY, question, own.notes.map((note) => `\n\n${note}`).join("")))) return tell(own, `Counted ${plural(last.done, "message")}. Nothing was sent.`, "quiet");
  own.plan = { ids, notes: own.notes, resume: last.resume, counted: last.done, sent: 0 };
  await send(own);
}

// The rate is read each time, since a replay that has filled its queue is to go on more slowly.
async function send(own) {
  const { plan } = own;
  const { ids, notes, resume, counted, sent } = plan;
  plan.rate = form.rate.valueAsNumber || undefined;
  const ended = follow(own, { resume, ids, rate: plan.rate }, `Replaying ${plural(counted, "message")}… Closing or reloading this page stops it.`, (line) => {
    Object.assign(plan, { resume: line.resume, sent: sent + line.done });
    own.notes = plan.notes = [...notes, ...(line.notes ?? [])];
    return `${exact(plan.sent)} of ${exact(counted)} sent`;
  });
  stop.focus({ preventScroll: true });
  const { last, failure } = await ended;
  if (!last && plan.resume && plan.sent < counted) {
    const text = joined([`The replay stopped after at least ${exact(plan.sent)} of ${plural(counted, "message")}.`, failure, "If you go on, none is lost, but some may be delivered twice."], " ");
    return tell(own, text, failure ? "bad" : "warn");
  }
  own.plan = undefined;
  if (plan.sent < counted) tell(own, `Replayed ${exact(plan.sent)} of the ${plural(counted, "message")} that were counted.`, "warn");
  else tell(own, `Replayed ${plural(plan.sent, "message")}.`, "good");
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (!job.request) countAndAsk(job);
};
goOn.onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // it takes the place of Stop, which may have been clicked twice
  if (form.rate.reportValidity()) send(job);
};
stop.onclick = () => job.request.abort();

export const replay = { root: $("#replay"), open };
