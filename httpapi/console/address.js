// Each view's address is a URL fragment. No subscription's name has a slash, so none can clash with a page's.
//
//   #/                       #billing
//   #/fleet                  #billing/dead-letters?search=&cause=&code=&page=&after=
//   #/trace?q=&by=&since=    #billing/dead-letters/<fingerprint>
//                            #billing/retries
//                            #billing/retained

import { withQuery } from "./api.js";

export const toTrace = (query) => withQuery("#/trace", query);
export const toSubscription = (name) => `#${encodeURIComponent(name)}`;
export const toList = (name, kind, query) => withQuery(`${toSubscription(name)}/${kind}`, query);
export const toLetter = (name, fingerprint) => `${toList(name, "dead-letters")}/${encodeURIComponent(fingerprint)}`;

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a link that was cut short
  }
}

// The name is a subscription's, and is empty for the other pages.
export function here() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const [name, page = "", fingerprint] = path.split("/").map(decode);
  return { name, page, fingerprint, query: Object.fromEntries(new URLSearchParams(query)) };
}

// Unlike a link, this also opens the view again when its address is the present one.
export function go(address) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent("hashchange", { oldURL: location.href }));
  else location.hash = address;
}
