// The headline and the totals.

import { $, fill, say } from "./dom.js";
import { countReplicas, problemsOf } from "./fleet.js";
import { showFlow } from "./flow.js";
import { outboxNote } from "./header.js";
import { showLater } from "./later.js";
import { status, sum } from "./status.js";
import { age, figure, joined, perSecond, plural } from "./words.js";

const needAttention = (count, noun) => count && `${plural(count, noun)} ${count === 1 ? "needs" : "need"} attention`;

const headline = () => needAttention(status.subscriptions.filter((sub) => sub.troubled).length, "subscription")
  || (status.delayed?.troubled && "Delayed messages need attention")
  || (status.not_ready && "This replica is not fully working")
  || (!status.broker.connected && "The broker is away")
  || (outboxNote(status.outbox) && "The outbox is not empty")
  || needAttention(status.replicas.filter((replica) => problemsOf(replica).length).length, "replica")
  || "Nothing needs attention";

function update() {
  const { routes, messages, subscriptions } = status;
  const counted = subscriptions.filter((sub) => sub.depth);
  const leftOut = subscriptions.length - counted.length;
  const total = (of) => (leftOut && !counted.length ? undefined : sum(counted, of));
  const totalRate = (items) => figure(sum(items, (item) => item.rate), "", perSecond);

  say($("#headline"), headline());
  say($("#subline"), joined([
    status.alone ? "This replica works alone, so rates and states are its own." : `${countReplicas()}.`,
    `Routes loaded ${age(routes.loaded_at)} ago.`,
    leftOut && counted.length && `The totals leave out ${plural(leftOut, "subscription")} without counts.`,
  ], " "));
  fill($("#totals"), {
    published: totalRate(messages),
    delivered: totalRate(subscriptions),
    backlog: figure(total((sub) => sub.backlog)),
    retry: figure(total((sub) => sub.depth.in_retry), "warn"),
    dead: figure(total((sub) => sub.depth.dead), "bad"),
  });
  showFlow();
  showLater();
}

export const overview = { root: $("#overview"), update };
