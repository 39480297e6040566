// Fetches the page again every few seconds and changes only what differs, so that focus, scroll
// and typed text stay as they are. Every page also works without this file.

const EVERY_MS = 2000;
const WHILE_BEHIND_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const PATIENCE_MS = 20_000;
const TYPING_MS = 150;

const button = document.getElementById("live");
const connection = document.getElementById("connection");
let timer;
let asking;
let isPaused = false;
let failures = 0;
let updatedAt = new Date();

function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") ?? (node.id || null) : null;
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.id === "search") return; // its text is the reader's
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const identity = (node) => `${node.nodeName} ${keyOf(node)}`;
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    if (match) patch(match, node);
    return match ?? node;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  // Moving a node would take its focus away, so the others are moved around that one.
  const fixed = wanted.find((node) => node.contains(document.activeElement));
  let next = null;
  for (const node of wanted.reverse()) {
    const isInPlace = node.parentNode === old && node.nextSibling === next;
    if (node !== fixed && !isInPlace) old.insertBefore(node, next);
    next = node;
  }
}

function show(page) {
  if (page.documentElement.dataset.build !== document.documentElement.dataset.build) {
    location.reload(); // podledger was upgraded
    return;
  }
  const focused = document.activeElement;
  document.title = page.title;
  for (const id of ["pages", "main"]) patch(document.getElementById(id), page.getElementById(id));
  if (!focused.isConnected) document.getElementById("main").focus({ preventScroll: true });
}

function tell(trouble) {
  const state = isPaused ? "Paused" : trouble ? "Offline" : "Live";
  button.textContent = button.dataset.state = state;
  const since = updatedAt.toISOString().slice(11, 19);
  const text = trouble ? `${trouble} This is how things stood at ${since} UTC. Trying again…` : "";
  if (connection.textContent !== text) connection.textContent = text;
}

async function load(signal) {
  const response = await fetch(location.href, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500 || !page.getElementById("main")) {
    return `The viewer cannot show this page now (HTTP ${response.status}).`;
  }
  if (!signal.aborted) show(page);
  return null;
}

async function refresh() {
  stop();
  const mine = (asking = new AbortController());
  const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(PATIENCE_MS)]);
  const trouble = await load(signal).catch(() => "The viewer cannot be reached.");
  if (mine.signal.aborted) return;
  failures = trouble ? failures + 1 : 0;
  if (!trouble) updatedAt = new Date();
  tell(trouble);
  schedule();
}

function stop() {
  clearTimeout(timer);
  asking?.abort();
}

function schedule() {
  if (isPaused || document.hidden) return;
  const isBehind = !failures && document.getElementById("main").hasAttribute("data-behind");
  const delayMs = isBehind ? WHILE_BEHIND_MS : EVERY_MS * Math.max(failures, 1);
  timer = setTimeout(refresh, Math.min(delayMs, LONGEST_RETRY_MS));
}

function filter(event) {
  const form = event.target.closest("#filter");
  if (!form) return;
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `?${query}`);
  stop();
  timer = setTimeout(refresh, TYPING_MS);
}

function moveByRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")].filter((row) => row.querySelector("a"));
  const now = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(now + step, 0)]?.querySelector("a").focus();
}

function takeKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const search = document.getElementById("search");
  if (event.target === search && event.key === "ArrowDown") moveByRows(1);
  else if (event.target.matches("input, select")) return;
  else if (event.key === "/" && search) search.focus();
  else if (event.key === "j" || event.key === "k") moveByRows(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
}

button.addEventListener("click", () => {
  isPaused = !isPaused;
  stop();
  tell(null);
  if (!isPaused) refresh();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isPaused) refresh();
});
document.addEventListener("input", filter);
document.addEventListener("submit", filter);
document.addEventListener("keydown", takeKey);
document.body.classList.add("scripted");
button.hidden = false;
tell(null);
schedule();
