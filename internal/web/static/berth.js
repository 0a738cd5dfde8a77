// Keeps the pages live. All markup comes from the server; what a job prints is only ever set as text.
"use strict";

const pace = 1500; // ms
const outputKept = 256 * 1024;
const all = (selector) => [...document.querySelectorAll(selector)];

document.documentElement.classList.add("scripted");
document.cookie = `berth-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; samesite=lax`;

async function load(url, options) {
  const answer = await fetch(url, options);
  if (answer.status === 401) location.assign("/sign-in");
  if (answer.status >= 500) throw new Error(answer.statusText);
  return new DOMParser().parseFromString(await answer.text(), "text/html");
}

// swap gives a region its new content, unless that is the same or some of the old is selected. The focus stays put.
function swap(region, page) {
  const fresh = page.getElementById(region.id), selection = getSelection();
  if (!fresh || fresh.innerHTML === region.innerHTML) return;
  if (!selection.isCollapsed && region.contains(selection.anchorNode)) return;
  const stops = () => [...region.querySelectorAll("a, button")];
  const focused = stops().find((stop) => stop === document.activeElement);
  region.replaceChildren(...fresh.childNodes);
  if (focused) stops().find((stop) => stop.href === focused.href && stop.id === focused.id)?.focus({ preventScroll: true });
}

async function readOutput(section) {
  const answer = await fetch(`${section.dataset.output}&offset=${section.dataset.offset ?? 0}`);
  if (!answer.ok) return;
  const text = await answer.text(), pre = section.querySelector("pre");
  section.dataset.offset = answer.headers.get("Berth-Offset");
  if (!text) return;
  const atEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 20;
  pre.textContent = (pre.textContent + text).slice(-outputKept);
  delete section.dataset.optional;
  if (atEnd) pre.scrollTop = pre.scrollHeight;
}

// A region must not change between a press and its release, or the click is lost.
let pressed = false;
addEventListener("pointerdown", () => { pressed = true; });
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => { pressed = false; });

async function refresh() {
  try {
    if (!document.hidden) {
      await Promise.all(all("[data-output]").map(readOutput));
      const page = all("[data-live]").length > 0 && await load(location.href);
      if (page && !pressed) all("[data-live]").forEach((region) => swap(region, page));
      document.getElementById("offline").hidden = true;
    }
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, pace);
}

// ask sends a form as it stands, and shows the answer beside it. Meanwhile the last answer can't be acted on.
let typing, asking;
function ask(form, delay) {
  const region = document.getElementById(form.dataset.answers);
  region.inert = true;
  clearTimeout(typing);
  asking?.abort();
  typing = setTimeout(async () => {
    const { signal } = asking = new AbortController(), body = new URLSearchParams(new FormData(form));
    try {
      swap(region, await (form.method === "post" ? load(form.action, { method: "POST", body, signal }) : load(`${form.action}?${body}`, { signal })));
      region.inert = false;
    } catch {
      if (!signal.aborted) ask(form, pace);
    }
  }, delay);
}

addEventListener("input", ({ target: { form } }) => { if (form?.dataset.answers) ask(form, 300); });
addEventListener("submit", (event) => {
  const { answers, confirm: question } = event.target.dataset;
  if (answers) ask(event.target, 0);
  if (answers || question && !confirm(question)) event.preventDefault();
});

all("[data-at-once]").forEach((form) => ask(form, 0));
all("[data-include]").forEach(async (place) => place.replaceChildren(...(await load(place.dataset.include)).getElementById("main").childNodes));
refresh();
