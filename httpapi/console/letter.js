// One dead letter: reading it, mending it, and replaying or deleting it.

import { toList, toTrace } from "./address.js";
import { get, subscriptionPath } from "./api.js";
import { ACTIONS, changeLetters } from "./changes.js";
import { contentNodes, textOf } from "./content.js";
import { $, element, link, onPress, say, verbatim } from "./dom.js";
import { isSmall, recallLetter } from "./listings.js";
import { subscriptionNamed } from "./status.js";
import { age, joined, moment, plural, sentence } from "./words.js";

const [root, note, editor] = [$("#letter"), $("#letter-note"), $("#mended")];

let source, fingerprint, visit; // from the address
let known; // the letter as far as it has been read
let decrypted = false;
let gone = false;
let reading; // aborts the read under way
let failed; // repeats the read that failed

function open(address, signal) {
  source = { name: address.name, kind: address.page };
  ({ fingerprint } = address);
  visit = signal;
  known = recallLetter(source, fingerprint);
  gone = false;
  signal.onabort = forgetPlaintext;
  $("#to-list").href = toList(source.name, source.kind);
  say(note, "");
  show();
  // Finding one letter may mean reading the whole queue, so in a long one the headers wait until they are wanted.
  if (!known || isSmall(source)) load(false);
}

function forgetPlaintext() {
  known = failed = undefined;
  decrypted = false;
  editor.value = "";
  $("#mending").hidden = true;
  show();
}

async function load(decrypt) {
  reading?.abort();
  reading = new AbortController();
  const signal = AbortSignal.any([visit, reading.signal]);
  if (!known || !isSmall(source)) say(note, "Looking for it in the queue…", "busy");
  const answer = await get(subscriptionPath(source.name, "dead-letters/show"), { fingerprint, decrypt }, signal).catch((error) => error);
  if (signal.aborted) return false;
  if (answer instanceof Error) {
    failed = () => load(false);
    say(note, sentence(answer.message), "bad");
    return false;
  }
  [known, decrypted, failed] = [answer, decrypt, undefined];
  say(note, "");
  show();
  return true;
}

function showPairs(list, pairs) {
  list.replaceChildren(...pairs.flatMap(([name, value]) => [element("dt", verbatim(name)), element("dd", value instanceof Node ? value : verbatim(value))]));
}

function factsOf(letter) {
  const when = (time) => time && `${moment(time)} (${age(time)} ago)`;
  return Object.entries({
    "Id": letter.id,
    "Type": letter.type,
    "Cause": joined([letter.cause, letter.code]),
    "Attempts": letter.attempts,
    "Published": when(letter.published_at),
    "First failed": when(letter.first_failed_at),
    "Last failed": when(letter.failed_at),
    "Exchange": letter.exchange,
    "Routing key": letter.routing_key,
    "Size": plural(letter.size, "byte"),
    "Key": letter.key_id,
    "Correlation id": letter.correlation_id && link(toTrace({ q: letter.correlation_id, by: "correlation" }), verbatim(letter.correlation_id)),
    "Trace id": letter.trace_id,
  }).filter(([, value]) => value);
}

function show() {
  const { response, headers } = known ?? {};
  const canReplay = !subscriptionNamed(source.name)?.broadcast;
  const mending = !$("#mending").hidden;
  $("#letter-parts").hidden = $("#to-trace").hidden = !known;
  $("#delete-one").hidden = !known || gone;
  $("#replay-one").hidden = !known || gone || !canReplay || mending;
  $("#mend").hidden = gone || !canReplay || mending;
  $("#decrypt").hidden = decrypted || gone;
  $("#read-headers").hidden = !!headers || gone;
  $("#body").hidden = mending;
  $("#body").replaceChildren(...(decrypted ? contentNodes(known) : []));
  $("#kept").hidden = !response;
  $("#response").replaceChildren(...(decrypted && response ? contentNodes(response) : [element("small", "It is shown with the body.")]));
  showPairs($("#headers"), Object.entries(headers ?? {}));
  showPairs($("#facts"), known ? factsOf(known) : []);
  say($("#letter-type"), known?.type || "One letter");
  if (!known) return;
  say($("#decrypt"), known.key_id ? "Decrypt" : "Show body");
  $("#to-trace").href = toTrace({ q: known.id, by: "id" });
}

async function decrypt() {
  if (!(await load(true))) return;
  $("#content").scrollIntoView({ block: "nearest" });
  $("#body pre")?.focus({ preventScroll: true, focusVisible: false });
}

async function mend() {
  if (!decrypted && !(await load(true))) return;
  editor.value = textOf(known);
  say($("#mending-hint"), joined([
    known.undecodable && "The original cannot be decrypted, so write the whole body.",
    known.body_base64 && "It is not UTF-8, so this is Base64.",
    known.body?.includes("\r") && "This editor turns its line ends into LF.",
    "It is checked like a publish, and goes to this subscription alone in place of the original.",
  ], " "));
  $("#mending").hidden = false;
  show();
  editor.focus({ preventScroll: true });
  $("#mending").scrollIntoView({ block: "nearest" });
}

function stopMending() {
  $("#mending").hidden = true;
  show();
}

async function act(action, mended) {
  const mine = visit;
  const tell = (...text) => {
    if (mine.aborted) return;
    reading?.abort(); // it would hold up the change, and then fail to find the letter
    say(note, ...text).scrollIntoView({ block: "nearest" });
  };
  const changed = await changeLetters(action, source, [known], tell, mended);
  if (!changed || mine.aborted) return;
  gone = true;
  if (mended) known = { ...known, undecodable: undefined, ...mended };
  stopMending();
  note.focus({ focusVisible: false }); // its button has gone
}

onPress($("#decrypt"), decrypt);
onPress($("#read-headers"), () => load(false));
onPress($("#mend"), mend);
onPress($("#replay-one"), () => act(ACTIONS.replay));
onPress($("#delete-one"), () => act(ACTIONS.delete));
onPress($("#replay-mended"), () => act(ACTIONS.replay, { [known.body_base64 ? "body_base64" : "body"]: editor.value }));
$("#cancel-mending").onclick = stopMending;

export const letter = { root, open, recover: () => failed?.() };
