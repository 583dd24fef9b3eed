// Signing in and out.

import { $, $$, say, showNotes } from "./dom.js";
import { poll, stopPolling } from "./status.js";

const form = $("#sign-in");

function askForToken() {
  stopPolling();
  if (!form.hidden && !sessionStorage.getItem("token")) return; // another request has been refused already
  say($("#refusal"), sessionStorage.getItem("token") && "The gateway does not accept that token.", "bad");
  sessionStorage.removeItem("token");
  showNotes($("#banners"), []);
  document.title = "Sign in · Hopgate";
  for (const node of $$(".signed-in, #sign-out")) node.hidden = true;
  form.hidden = false;
  $("#token").select();
  $("#token").focus();
}

export function enter() {
  for (const node of $$(".signed-in")) node.hidden = false;
  $("#sign-out").hidden = !sessionStorage.getItem("token");
  form.hidden = true;
  form.reset();
}

form.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim());
  poll();
};
$("#sign-out").onclick = () => {
  sessionStorage.removeItem("token");
  location.reload(); // so that nothing stays in the page
};
addEventListener("unauthorized", askForToken);
document.onvisibilitychange = () => form.hidden && poll();
