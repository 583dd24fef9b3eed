// Requests to the admin API.

// A proxy may serve the console under a prefix, which may be opened without its last slash.
const base = `${location.origin}${location.pathname.replace(/\/?$/, "/")}api/`;

// Leaves out the values that are empty.
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

const silence = () => Promise.reject(new Error("The gateway does not answer."));

// An error has the answer's status and code, if an answer came.
async function send(path, options) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(base + path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} }).catch(silence);
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => ({}));
  const fields = (problem.errors ?? []).map(({ pointer, detail }) => `\n${pointer || "The body"}: ${detail}`);
  throw Object.assign(new Error((problem.detail ?? `The answer was HTTP ${response.status}.`) + fields.join("")), { status: response.status, code: problem.code });
}

const request = async (path, options) => (await send(path, options)).json().catch(silence);

// Yields each line of JSON as it comes. It throws at the answer's end, so the caller must leave at the line that it knows to be the last.
export async function* postForLines(path, body, signal) {
  const response = await send(path, { method: "POST", body: JSON.stringify(body), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { done, value } = await reader.read().catch(silence);
    if (done) await silence();
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

export const get = (path, query, signal) => request(withQuery(path, query), { signal });
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });
export const subscriptionPath = (name, rest) => `subscriptions/${encodeURIComponent(name)}/${rest}`;
