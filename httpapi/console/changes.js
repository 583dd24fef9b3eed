// Replaying and deleting dead letters, and ending the wait of retries.

import { post, subscriptionPath } from "./api.js";
import { $, $$, say } from "./dom.js";
import { forget, isSmall, remove } from "./listings.js";
import { exact, joined, plural, sentence } from "./words.js";

const REPEATS = "None is lost, but some may be delivered twice.";

export const ACTIONS = {
  replay: {
    path: "dead-letters/replay", noun: "dead letter", verb: "Replay", doing: "Replaying", did: "Replayed", ifStopped: REPEATS,
    consequence: "Each goes to the back of this subscription’s queue, and no other’s, with its id and fresh attempts.",
  },
  delete: {
    path: "dead-letters/purge", noun: "dead letter", verb: "Delete", doing: "Deleting", did: "Deleted", ifStopped: "Some may have been deleted.",
    consequence: "This cannot be undone.", destroys: true,
  },
  retry: {
    path: "retries/now", noun: "message", verb: "Retry", doing: "Retrying", did: "Ended the wait of", ifStopped: REPEATS,
    consequence: "Each goes to this subscription’s queue at once, and keeps its count of attempts.",
  },
};

const dialog = $("#confirm");
for (const button of $$("button", dialog)) button.onclick = () => dialog.close(button.value);

export function agreed(action, question, bounds) {
  say($("#question"), question);
  say($("#consequence"), joined([action.consequence, bounds], " "));
  say($("#agree"), action.verb, action.destroys ? "bad" : "good");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Reports through tell. Leaving the view does not stop it.
async function send(action, source, change, tell) {
  tell(`${action.doing} ${plural(change.limit, action.noun)}… Closing this tab stops it.`, "busy");
  try {
    const { done } = await post(subscriptionPath(source.name, action.path), change);
    const missed = `${done ? `The other ${exact(change.limit - done)}` : "They"} have left the queue, or someone else is reading them.`;
    if (done < change.limit) tell(`${done ? `${action.did} ${plural(done, action.noun)}.` : "Nothing was changed."} ${missed}`, "warn");
    else tell(`${action.did} ${plural(done, action.noun)}.`, "good");
    return { done };
  } catch (error) {
    const refused = error.status < 500; // before anything was touched
    tell(refused ? sentence(error.message) : `${action.doing} stopped. ${sentence(error.message)} ${action.ifStopped}`, "bad");
    return { done: 0, refused };
  }
}

// This and changeListing return how many were changed, or nothing if the operator has cancelled.
// Exact twins share a fingerprint, so the limit keeps it to as many as were picked.
export async function changeLetters(action, source, letters, tell, mended = {}) {
  if (action.destroys && !(await agreed(action, `${action.verb} ${plural(letters.length, action.noun)} of ${source.name}?`))) return;
  const change = { fingerprints: letters.map((letter) => letter.fingerprint), limit: letters.length, ...mended };
  const { done, refused } = await send(action, source, change, tell);
  if (done === letters.length && !isSmall(source)) remove(source, letters);
  else if (!refused) forget(source);
  return done;
}

// The listing's time and total keep it to what the operator saw when agreeing.
export async function changeListing(action, { source, total, as_of: until }, tell) {
  const { name, search, cause, code } = source;
  const which = joined([cause && `with ${code || cause}`, search && `matching “${search}”`], " and ");
  if (!(await agreed(action, `${joined([action.verb, plural(total, action.noun), "of", name, which], " ")}?`, "Any that fail after the list was read are left alone."))) return;
  const { done, refused } = await send(action, source, { search, cause, code, all: true, until, limit: total }, tell);
  if (!refused) forget(source);
  return done;
}
