// Shows the view that the address names, and keeps it up to date.
//
// A view has a root element, and may have:
//   open(address, signal)  which shows it; the signal aborts when the address changes
//   update()               which follows each status
//   recover()              which tries again what failed while the broker or the gateway was away

import { here } from "./address.js";
import { $, $$, markCurrent } from "./dom.js";
import { fleet } from "./fleet.js";
import { showConnectionLost, showHeader } from "./header.js";
import { letter } from "./letter.js";
import { list } from "./list.js";
import { overview } from "./overview.js";
import { canReplay, replay } from "./replay.js";
import { enter } from "./session.js";
import { poll, status, subscriptionNamed } from "./status.js";
import { health, subscription } from "./subscription.js";
import { trace } from "./trace.js";
import { joined } from "./words.js";

const missing = { root: $("#missing") };
const PAGES = new Map([["", overview], ["fleet", fleet], ["trace", trace]]);
const TABS = new Map([["", health], ["dead-letters", list], ["retries", list], ["retained", replay]]);

// A subscription's tabs lie inside its own view.
function viewsAt({ name, page, fingerprint }) {
  if (!name) return [PAGES.get(page) ?? missing];
  if (!subscriptionNamed(name) || !TABS.has(page)) return [missing];
  if (page === "retained" && !canReplay(subscriptionNamed(name))) return [missing];
  return [subscription, page === "dead-letters" && fingerprint ? letter : TABS.get(page)];
}

let shown = [];
let visit;

function leave() {
  visit?.abort();
  $("#confirm").close();
  for (const { root } of shown) root.hidden = true;
  shown = [];
}

function open() {
  const address = here();
  leave();
  visit = new AbortController();
  shown = viewsAt(address);
  for (const view of shown) {
    view.root.hidden = false;
    view.open?.(address, visit.signal);
  }
  markCurrent($$(".top nav a"), (node) => node.hash === `#/${address.name ? "" : address.page}`);
  $("#find").hidden = shown.includes(trace);
  update();
}

function update() {
  for (const view of shown) view.update?.();
  const { name, page, query } = here();
  const troubled = status.subscriptions.filter((sub) => sub.troubled).length + (status.delayed?.troubled ? 1 : 0);
  document.title = (troubled ? `(${troubled}) ` : "") + joined([query.q, page.replace("-", " "), name, status.service, "Hopgate"]);
}

// The focus returns to the row that led away, or stays on the control that was used, or goes to the heading.
function navigate({ oldURL }) {
  if (!shown.length) return;
  open();
  const isVisible = (node) => node.checkVisibility();
  const row = $$("a.way-in").find((node) => node.href === oldURL && isVisible(node));
  if (row) return row.focus();
  if (shown.some(({ root }) => root.contains(document.activeElement)) && isVisible(document.activeElement)) return;
  scrollTo(0, 0);
  $("h1, h2.title", shown.at(-1).root)?.focus({ focusVisible: false });
}

// It changes when something that made requests fail may have been mended.
const conditionOf = ({ broker, subscriptions }) => [broker.connected, broker.blocked, broker.recoveries, subscriptions.filter((sub) => sub.depth).length].join();
let condition;

function onStatus({ detail: error }) {
  const before = condition;
  condition = error ? "lost" : conditionOf(status);
  document.body.classList.toggle("lost", !!error);
  if (error) return showConnectionLost(error);
  showHeader();
  if (!shown.length) enter();
  if (viewsAt(here())[0] !== shown[0]) return open(); // the first status, or a reload has added or removed the subscription
  if (condition !== before && status.broker.connected && !status.broker.blocked) for (const view of shown) view.recover?.();
  update();
}

history.scrollRestoration = "manual";
addEventListener("status", onStatus);
addEventListener("hashchange", navigate);
addEventListener("unauthorized", leave);
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox]), textarea") || $("dialog[open]")) return;
  event.preventDefault();
  ($$("main [type=search]").find((node) => node.checkVisibility()) ?? $("#find input")).focus();
};
poll();
