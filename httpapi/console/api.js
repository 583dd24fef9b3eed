// Requests to the admin API.

// A proxy may serve the console under a prefix, which may be opened without its last slash.
const base = `${location.origin}${location.pathname.replace(/\/?$/, "/")}api/`;

// Leaves out the values that are empty.
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

// An error has the answer's status, if an answer came.
async function request(path, options) {
  const token = sessionStorage.getItem("token");
  const silence = () => Promise.reject(new Error("The gateway does not answer."));
  const response = await fetch(base + path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} }).catch(silence);
  if (response.ok) return response.json().catch(silence);
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => ({}));
  const fields = (problem.errors ?? []).map(({ pointer, detail }) => `\n${pointer || "The body"}: ${detail}`);
  throw Object.assign(new Error((problem.detail ?? `The answer was HTTP ${response.status}.`) + fields.join("")), { status: response.status });
}

export const get = (path, query, signal) => request(withQuery(path, query), { signal });
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });
export const subscriptionPath = (name, rest) => `subscriptions/${encodeURIComponent(name)}/${rest}`;
