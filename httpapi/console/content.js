// Shows a body, or a kept response, once it has been decrypted.

import { element, say, verbatim } from "./dom.js";
import { joined } from "./words.js";

// The text stays a string: parsing it would round long numbers.
export const textOf = (content) => content.body ?? content.body_base64 ?? "";

export function contentNodes(content) {
  if (content.undecodable) return [say(element("p.note"), `It cannot be decrypted: ${content.undecodable}`, "bad")];
  const text = textOf(content);
  const remark = joined([!text && "It is empty.", content.body_base64 && "It is not UTF-8, so this is Base64.", content.truncated && "Only its start was kept."], " ");
  return [text && Object.assign(element("pre", verbatim(text)), { tabIndex: 0 }), remark && element("small", remark)].filter(Boolean);
}
