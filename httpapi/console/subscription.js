// One subscription: the figures above its tabs, and the tab that tells its health.

import { here, toList, toSubscription } from "./address.js";
import { $, $$, clone, fill, markCurrent, reconcile, say, showNotes } from "./dom.js";
import { resetPause, showPause } from "./pause.js";
import { canReplay } from "./replay.js";
import { subscriptionNamed } from "./status.js";
import { diagnosis, vitals } from "./vitals.js";
import { number, plural, stateOf } from "./words.js";

function describeRoute({ messages, queue, external_queue: external, broadcast, forward }) {
  const source = external ? `external queue ${external}, with retries in ${queue}` : `${broadcast ? "broadcast " : ""}queue ${queue}`;
  return `Takes ${messages.join(", ") || "everything"} from ${source}${forward ? `, and forwards as ${forward}` : ""}`;
}

export const subscription = {
  root: $("#subscription"),
  open({ name, page }) {
    resetPause();
    for (const tab of $$("#tabs a")) tab.href = tab.dataset.page ? toList(name, tab.dataset.page) : toSubscription(name);
    markCurrent($$("#tabs a"), (tab) => tab.dataset.page === page);
  },
  update() {
    const sub = subscriptionNamed(here().name);
    const count = (n) => (n ? number(n) : "");
    fill($("#vitals"), { ...vitals(sub), route: describeRoute(sub) });
    fill($("#tabs"), { dead: [count(sub.depth?.dead), "bad"], retry: [count(sub.depth?.in_retry), "warn"] });
    $("#tabs [data-page=retained]").hidden = !canReplay(sub);
    showPause(sub);
  },
  recover: () => $("#pause-note").dataset.tone === "bad" && resetPause(),
};

export const health = {
  root: $("#health"),
  update() {
    const sub = subscriptionNamed(here().name);
    const dead = sub.depth?.dead;
    showNotes($("#diagnosis"), diagnosis(sub));
    Object.assign(say($("#to-dead"), dead ? `See the ${plural(dead, "dead letter")}` : ""), { href: toList(sub.name, "dead-letters"), hidden: !dead });
    const states = Object.entries(sub.states ?? {}).map(([name, state]) => ({ name, ...stateOf(state) }));
    reconcile($("#states"), states, () => clone("#state-row"), (node, { name, label, tone }) => fill(node, { name, state: [label, tone] }));
  },
};
