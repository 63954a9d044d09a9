// Keeps a page live, and changes it in place. Each page is whole as the server sends it, and is asked for afresh, so
// an outage loses nothing.
import { morph } from "./morph.js";

const root = document.documentElement;
let version = "";
let latest = 0;
let timer;
// What has been typed, by form and field. A form may leave the page for a while, as it does during a replay.
const drafts = new Map();

const parse = (text) => new DOMParser().parseFromString(text, "text/html");
// A form that holds the rest of some work, and is sent again and again until that is done.
const workInProgress = () => document.querySelector("form[data-continue]");
const draftKey = (field) => `${field.form.id}/${field.name}`;

async function load({ isAsked = false } = {}) {
  const turn = ++latest;
  clearTimeout(timer);
  root.classList.toggle("loading", isAsked);
  let hasFailed = false;
  try {
    if (isAsked) version = "";
    const headers = version ? { "If-None-Match": version } : {};
    const form = workInProgress();
    const request = form ? { method: "POST", body: new URLSearchParams(new FormData(form)) } : { headers };
    const signal = AbortSignal.timeout(form ? 120_000 : 20_000);
    const reply = await fetch(form?.action ?? location.href, { ...request, redirect: "manual", signal });
    const text = await reply.text();
    if (turn !== latest) return;
    const page = reply.status === 304 ? null : parse(text);
    // Only a navigation can follow a proxy to its sign-in.
    if (reply.type === "opaqueredirect" || ([401, 403].includes(reply.status) && !page.getElementById("main"))) {
      return form ? location.assign(form.action) : location.reload();
    }
    // A proxy on the way may answer anything.
    hasFailed = reply.status >= 500 || Boolean(page && !page.getElementById("main"));
    if (page && !hasFailed) show(page, reply.headers.get("ETag"));
  } catch {
    if (turn !== latest) return;
    hasFailed = true;
  }
  root.classList.remove("loading");
  root.classList.toggle("is-offline", hasFailed);
  schedule(hasFailed ? 1 : undefined);
}

function show(page, tag) {
  version = tag;
  document.title = page.title;
  const focused = document.activeElement;
  const part = focused.closest(".card");
  morph(document.body, page.body);
  for (const field of document.querySelectorAll("form[id] [data-json]")) {
    if (field.value || !drafts.get(draftKey(field))) continue;
    field.value = drafts.get(draftKey(field));
    checkJson(field);
  }
  if (!focused.isConnected) {
    const nearby = part?.isConnected && part.querySelector("[tabindex='0']");
    (nearby || document.getElementById("main")).focus({ preventScroll: true });
  }
  document.querySelectorAll("[data-excerpt=now]").forEach(fill);
}

function schedule(seconds = Number(document.body.dataset.refresh)) {
  const form = workInProgress();
  if (form) timer = setTimeout(load, (seconds || Number(form.dataset.continue)) * 1000);
  else if (seconds) timer = setTimeout(() => (document.hidden ? schedule(1) : load()), seconds * 1000);
}

// Puts in the gist of the page that an element links to.
async function fill(element) {
  if ("kept" in element.dataset) return;
  element.dataset.kept = "";
  element.ariaBusy = "true";
  try {
    const excerpt = parse(await (await fetch(element.querySelector("a").href)).text()).getElementById("excerpt");
    element.className = excerpt.className;
    element.replaceChildren(...excerpt.childNodes);
    delete element.dataset.excerpt;
  } catch {
    delete element.dataset.kept;
  }
  element.ariaBusy = null;
}

async function go(url, how = "pushState") {
  history[how](null, "", url);
  await load({ isAsked: true });
  document.getElementById(url.hash.slice(1))?.scrollIntoView({ block: "nearest" });
}

function addressOf(form) {
  const fields = new FormData(form);
  const slider = form.querySelector("[type=range]");
  // At its end the slider means the present, which moves on.
  if (slider && slider.value === slider.max) fields.delete(slider.name);
  return new URL(`${location.pathname}?${new URLSearchParams(fields)}`.replace(/\?$/, ""), location);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  const href = link.getAttribute("href");
  const excerpt = link.closest("[data-excerpt]");
  const url = new URL(href, location);
  if (excerpt) fill(excerpt);
  else if (url.pathname === location.pathname && !href.startsWith("#") && url.search !== location.search) {
    go(url).then(() => url.searchParams.has("cursor") && link.rel === "next" && scrollTo(0, 0));
  } else return;
  event.preventDefault();
});

addEventListener("submit", (event) => {
  const form = event.target;
  if ("inPlace" in form.dataset) go(addressOf(form));
  else if (form.ariaBusy !== "true") {
    // A second click must not start a second run.
    form.ariaBusy = "true";
    clearTimeout(timer);
    latest++;
    // Should the user stop the request, the page comes back to life.
    timer = setTimeout(() => ((form.ariaBusy = null), load()), 15_000);
    return root.classList.add("loading");
  }
  event.preventDefault();
});

let sliding;
addEventListener("input", ({ target }) => {
  if (target.type === "range") {
    clearTimeout(sliding);
    sliding = setTimeout(() => go(addressOf(target.form), "replaceState"), 80);
  } else if ("json" in target.dataset) {
    drafts.set(draftKey(target), target.value);
    checkJson(target);
  } else if ("picksAll" in target.dataset) {
    for (const box of document.querySelectorAll("[form=selection]")) box.checked = target.checked;
  } else if (target.type === "radio") {
    target.closest("fieldset").querySelectorAll("[data-json]").forEach(checkJson);
  }
});

// A field that is hidden is not used, and could not be corrected.
function checkJson(field) {
  try {
    if (field.checkVisibility()) JSON.parse(field.value.trim() || "null");
    field.setCustomValidity("");
  } catch {
    field.setCustomValidity('This must be JSON, such as {"by": "ada"}, or "text" in double quotes');
  }
}

// In a text of one line, Enter sends the form as in any other field. Shift and Enter begins a second line.
addEventListener("keydown", (event) => {
  const field = event.target;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !field.matches("[data-line]") || field.value.includes("\n")) return;
  event.preventDefault();
  field.form.requestSubmit();
});

// A file is sent as soon as it is chosen, and the form then carries only its reference.
addEventListener("change", async ({ target }) => {
  if (!target.dataset.upload) return;
  const [file] = target.files;
  target.nextElementSibling.value = "";
  target.setCustomValidity(file ? "Wait until the file has been uploaded" : "");
  if (!file) return;
  let problem = "The file could not be uploaded";
  try {
    const reply = await fetch(`${target.dataset.upload}?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    const answer = await reply.json();
    if (file !== target.files[0]) return;
    target.nextElementSibling.value = reply.ok ? JSON.stringify(answer) : "";
    problem = reply.ok ? "" : `${problem}: ${answer.detail}`;
  } catch {
    if (file !== target.files[0]) return;
  }
  target.setCustomValidity(problem);
  target.reportValidity();
});

addEventListener("popstate", () => load({ isAsked: true }));
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.querySelectorAll("[data-excerpt=now]").forEach(fill);
schedule();
