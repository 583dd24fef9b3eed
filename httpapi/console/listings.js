// Listings of dead letters and of retries. Each one makes the gateway read the whole queue,
// so they are large, and are kept for paging and for Back.

import { get, subscriptionPath } from "./api.js";
import { subscriptionNamed } from "./status.js";

export const LISTING_SIZE = 1000;
const SMALL_QUEUE = 2000; // so few are read in well under a second
const MOST_KEPT = 20;

// A source is a subscription's name, a kind ("dead-letters" or "retries"), and what narrows the listing.
const keyOf = ({ name, kind, search, cause, code, after }) => JSON.stringify([name, kind, search || "", cause || "", code || "", after || ""]);

const kept = new Map();
const keptOf = ({ name, kind }) => [...kept.values()].filter(({ source }) => source.name === name && source.kind === kind);

// What the status says of a queue. Arrivals show a change that leaves the count as it was.
export function gauge({ name, kind }) {
  const { depth, counts = {} } = subscriptionNamed(name) ?? {};
  if (kind === "retries") return { count: depth?.in_retry, arrivals: counts.retried };
  return { count: depth?.dead, arrivals: counts.dead_lettered, beingRead: depth?.being_read };
}

export const isSmall = (source) => gauge(source).count <= SMALL_QUEUE;
export const differ = (a, b) => a.count !== b.count || a.arrivals !== b.arrivals;
export const recall = (source) => kept.get(keyOf(source));
export const listingBefore = (source) => keptOf(source).find((listing) => keyOf({ ...listing.source, after: listing.next }) === keyOf(source) && listing.next);
export const recallLetter = (source, fingerprint) => keptOf(source).flatMap(({ letters }) => letters).find((letter) => letter.fingerprint === fingerprint);

export async function read(source, signal) {
  const { name, kind, search, cause, code, after } = source;
  const before = gauge(source);
  const answer = await get(subscriptionPath(name, kind), { search, cause, code, after, order: "newest", limit: LISTING_SIZE }, signal);
  // The status lags, and another reader hides letters. A total that is read twice is believed.
  const disagrees = !search && !cause && answer.total !== before.count && answer.total !== recall(source)?.total;
  const listing = { ...answer, source, gauge: before, doubtful: before.beingRead || disagrees };
  kept.delete(keyOf(source));
  kept.set(keyOf(source), listing);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return listing;
}

export function forget(source) {
  for (const listing of keptOf(source)) kept.delete(keyOf(listing.source));
}

// Takes letters that have left the queue out of the listings, which spares reading it again.
export function remove(source, letters) {
  for (const listing of keptOf(source)) {
    for (const { fingerprint, cause, code } of letters) {
      const at = listing.letters.findIndex((letter) => letter.fingerprint === fingerprint);
      if (at < 0) continue;
      listing.letters.splice(at, 1);
      listing.total--;
      listing.gauge.count--;
      const group = listing.groups.find((group) => group.cause === cause && group.code === code);
      if (group) group.count--;
    }
  }
}
