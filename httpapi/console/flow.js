// The overview's rows, and the links from messages to subscriptions.

import { toSubscription } from "./address.js";
import { $, $$, clone, fill, reconcile, say } from "./dom.js";
import { status } from "./status.js";
import { toneOf, vitals, why } from "./vitals.js";
import { perSecond, plural } from "./words.js";

const FIRST_ROWS = 25;
const LANES = 5;

let showAll = false;

export function showFlow() {
  const needle = $("#filter").value.trim().toLowerCase();
  const onlyTroubled = $("#troubled").checked;
  const fits = (...texts) => texts.some((text) => text?.toLowerCase().includes(needle));
  const matching = status.subscriptions.filter((sub) => (sub.troubled || !onlyTroubled) && fits(sub.name, sub.queue, sub.external_queue, sub.label, sub.last_failure?.code, ...sub.messages));
  const rows = matching.slice(0, showAll ? Infinity : FIRST_ROWS);

  // Rows keep their places under the pointer, so that a click lands where it was aimed.
  if (matchMedia("(hover: hover)").matches && $("#subscriptions").matches(":hover")) {
    const places = new Map($$("#subscriptions > li").map((node, i) => [node.dataset.name, i]));
    rows.sort((a, b) => (places.get(a.name) ?? places.size) - (places.get(b.name) ?? places.size));
  }

  // A message sits level with its first subscription, or as near as there is room. Faults are not in the report.
  const reported = new Map(status.messages.map((message) => [message.name, message]));
  const sources = new Map();
  let free = 0;
  const place = (name, row) => {
    if (sources.has(name)) return;
    free = Math.max(free, row);
    sources.set(name, { name, ...reported.get(name), row: free++, lane: sources.size % LANES });
  };
  rows.forEach((sub, row) => sub.messages.forEach((name) => place(name, row)));
  const taken = new Set(status.subscriptions.flatMap((sub) => sub.messages));
  for (const name of reported.keys()) if (!taken.has(name) && !onlyTroubled && fits(name)) place(name, rows.length);

  reconcile($("#subscriptions"), rows, ({ name }) => {
    const node = clone("#subscription-row");
    $("a", node).href = toSubscription(name);
    return node;
  }, (node, sub) => {
    fill(node, { ...vitals(sub), why: why(sub) }).dataset.health = toneOf(sub);
  });

  reconcile($("#messages"), [...sources.values()], () => clone("#message-row"), (node, { name, rate, failures, row }) => {
    const published = reported.has(name) ? `${perSecond(rate)} published` : "Sent when a delivery fails";
    fill(node, { name, rate: failures ? [`${published}, ${perSecond(failures)} failed`, "bad"] : published });
    node.style.setProperty("--at", row + 1);
  });

  drawLinks(rows, sources, Math.max(free, rows.length));

  const all = status.subscriptions.length;
  say($("#shown"), rows.length < all ? `${rows.length} of ${plural(all, "subscription")}` : all ? "" : "The routes have no subscriptions.");
  say($("#more"), showAll ? "Show fewer" : `Show all ${matching.length}`);
  $("#more").hidden = matching.length <= FIRST_ROWS;
}

function drawLinks(rows, sources, height) {
  $("#links").setAttribute("viewBox", `0 0 100 ${height * 100}`);
  $("#links").style.setProperty("--rows", height);
  const links = rows.flatMap((sub, row) => sub.messages.map((message) => ({ name: `${message} ${sub.name}`, source: sources.get(message), sub, row })));
  links.reverse(); // the troubled ones are drawn on top
  reconcile($("#links"), links, createLink, (node, { source, sub, row }) => {
    for (const path of node.children) path.setAttribute("d", track(source, row));
    // Traffic that none of its messages accounts for comes from another publisher, or from the backlog.
    const fromElsewhere = sub.traffic > 0 && !sub.messages.some((name) => sources.get(name).rate);
    node.classList.toggle("busy", source.rate > 0 || fromElsewhere);
    Object.assign(node.dataset, { tone: toneOf(sub), from: source.name, to: sub.name });
  });
}

// A message's links share one trunk, so that hundreds of them stay tidy. A row is 100 by 100.
function track(source, row) {
  const [from, to] = [source.row, row].map((y) => y * 100 + 50);
  if (from === to) return `M0 ${from}H100`;
  const x = 80 - source.lane * 15;
  const bend = Math.sign(to - from) * 20;
  return `M0 ${from}H${x - 12}q12 0 12 ${bend}V${to - bend}q0 ${bend} 12 ${bend}H100`;
}

function createLink() {
  const svg = (tag) => document.createElementNS($("#links").namespaceURI, tag);
  const link = svg("g");
  for (const part of ["wire", "dots"]) link.appendChild(svg("path")).classList.add(part);
  return link;
}

// Pointing at a row, or focusing it, picks out its links.
function highlight(target) {
  const row = target?.closest("li");
  const end = row?.matches(".message") ? "from" : "to";
  for (const link of $("#links").children) link.classList.toggle("faint", !!row && link.dataset[end] !== row.dataset.name);
}

$("#flow").onpointerover = ({ target }) => highlight(target);
$("#flow").onpointerleave = () => highlight();
$("#flow").addEventListener("focusin", ({ target }) => highlight(target.matches(":focus-visible") ? target : undefined));
$("#flow").addEventListener("focusout", () => highlight());
$("#filter").oninput = $("#troubled").onchange = showFlow;
$("#more").onclick = () => {
  showAll = !showAll;
  showFlow();
};
