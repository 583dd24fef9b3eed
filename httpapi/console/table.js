// Draws a listing: its groups, one page of its letters, and the links to the other pages.

import { toLetter, toList, toTrace } from "./address.js";
import { $, $$, clone, fill, reconcile, say } from "./dom.js";
import { LISTING_SIZE, listingBefore, recall } from "./listings.js";
import { age, exact, joined, number, plural, span } from "./words.js";

const PAGE_SIZE = 50;
const PAGES = LISTING_SIZE / PAGE_SIZE; // in one listing

let letters = []; // on the page

export const pickedLetters = () => $$("#letters input").flatMap((box, i) => (box.checked ? [letters[i]] : []));

// Pages are numbered through all the listings. One that has emptied gives way to the last that has letters.
export function showTable(listing, wanted) {
  const skipped = listing.source.after ? Math.floor((wanted - 1) / PAGES) * PAGES : 0;
  const last = Math.max(1, Math.ceil(listing.letters.length / PAGE_SIZE));
  const page = Math.min(wanted - skipped, last);
  letters = listing.letters.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  showGroups(listing);
  showPager(listing, skipped, page, last);
  say($("#when"), listing.source.kind === "retries" ? "Due" : "Failed");
  // A letter keeps its row, and so its tick and the focus, when the queue is read again. Twins are numbered.
  const rows = letters.map((letter, i) => ({ letter, name: `${letter.fingerprint} ${letters.slice(0, i).filter((other) => other.fingerprint === letter.fingerprint).length}` }));
  reconcile($("#letters"), rows, () => clone("#letter-row"), (row, { letter }) => showRow(row, listing.source, letter));
  showPickAll();
}

// The other groups are known only if the listing without a group has been read.
function showGroups(listing) {
  const { name, kind, search, cause, code = "" } = listing.source;
  const whole = cause ? recall({ name, kind, search }) : listing;
  const fresh = (group) => listing.groups.find((own) => own.cause === group.cause && own.code === group.code) ?? group;
  const groups = (whole ?? listing).groups.map(fresh).filter((group) => group.count).map((group) => ({ ...group, name: `${group.cause} ${group.code}` }));
  reconcile($("#groups"), [{ name: "all" }, ...groups], () => clone("#group-row"), (node, group) => {
    if (group.name === "all") fill(node, { count: whole ? number(whole.total) : "", code: search ? "All matches" : "All", cause: whole ? plural(groups.length, "group") : "Every group" });
    else fill(node, { count: number(group.count), code: group.code || "No code", cause: joined([group.latest && `${age(group.latest)} ago`, group.cause]) });
    node.href = toList(name, kind, { search, cause: group.cause, code: group.code });
    node.ariaCurrent = group.name === (cause ? `${cause} ${code}` : "all") ? "true" : null;
  });
}

function showPager(listing, skipped, page, last) {
  const { name, kind, search, cause, code, after } = listing.source;
  const to = (page, after) => toList(name, kind, { search, cause, code, page: page > 1 && page, after });
  const before = after && listingBefore(listing.source);
  const pages = Math.max(skipped + page, Math.ceil(listing.total / PAGE_SIZE));
  const links = {
    "#newest": (after || page > 2) && to(1),
    "#newer": page > 1 ? to(skipped + page - 1, after) : before && to(skipped, before.source.after),
    "#older": page < last ? to(skipped + page + 1, after) : listing.next && to(skipped + PAGES + 1, listing.next),
  };
  for (const [id, href] of Object.entries(links)) {
    if (href) $(id).href = href;
    else $(id).removeAttribute("href");
  }
  say($("#page"), `Page ${exact(skipped + page)} of ${exact(pages)}`);
  $("#pager").hidden = pages === 1 && !after;
}

function describeTime({ retry_at: due, failed_at: failed }, isRetry) {
  if (!isRetry) return failed ? `${age(failed)} ago` : "–";
  if (!due) return "–";
  const wait = new Date(due) - Date.now();
  return wait > 0 ? `in ${span(wait)}` : "now";
}

function showRow(row, { name, kind }, letter) {
  const isRetry = kind === "retries";
  fill(row, { ...letter, about: joined([letter.type, letter.correlation_id]), when: describeTime(letter, isRetry) });
  $("input", row).ariaLabel = `Select ${letter.id}`;
  $("a", row).href = isRetry ? toTrace({ q: letter.id, by: "id" }) : toLetter(name, letter.fingerprint);
}

export function pickAll(checked) {
  for (const box of $$("#letters input")) box.checked = checked;
}

function showPickAll() {
  const picked = pickedLetters().length;
  const all = picked > 0 && picked === letters.length;
  Object.assign($("#pick-all"), { checked: all, indeterminate: picked > 0 && !all });
}

$("#letters").onchange = showPickAll;
$("#pick-all").onchange = ({ target }) => pickAll(target.checked);
$("#pager").onclick = ({ target }) => target.href && $("#listing").scrollIntoView();
