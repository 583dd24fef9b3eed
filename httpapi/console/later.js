// The overview's delayed and retained messages.

import { $, clone, fill, reconcile, showNotes } from "./dom.js";
import { status } from "./status.js";
import { detailOf } from "./vitals.js";
import { age, exact, figure, joined, number, sentence } from "./words.js";

function showDelayed({ depth, broken, last_failure: failure }) {
  fill($("#delayed"), { waiting: figure(depth?.waiting), due: figure(depth?.due), overdue: figure(depth?.overdue, "bad") });
  showNotes($("#delay-notes"), [
    ["Delays are broken", broken && `Cause: ${broken.reason}. To mend it, ${broken.remedy}.`, "bad"],
    ["Overdue", joined([
      depth?.overdue && `${exact(depth.overdue)} of the delayed messages could not be published on time. Each is kept, and tried again.`,
      failure && `The last failure of a delayed message was ${failure.code}, ${age(failure.at)} ago${detailOf(failure)}.`,
    ], " "), "bad"],
  ]);
}

function showStream(node, { exchange, messages, retain, count, note }) {
  fill(node, {
    exchange,
    messages: messages.join(", "),
    kept: `${count === undefined ? "Not counted" : number(count)}, kept for ${retain}`,
    note: [note && sentence(note), "warn"],
  });
}

export function showLater() {
  const { delayed, retained } = status;
  $("#later").hidden = !delayed && !retained.length;
  $("#delayed").hidden = !delayed;
  $("#retained").hidden = !retained.length;
  showDelayed(delayed ?? {});
  reconcile($("#retained ul"), retained.map((each) => ({ ...each, name: each.stream })), () => clone("#retained-row"), showStream);
}
