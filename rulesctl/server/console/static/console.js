// Keeps open pages current, and decides a step without leaving the page. Every page works without it.
"use strict";

const byId = (id) => document.getElementById(id);
const title = document.title;
const DRAFT = "reason for ";
const SENT = "sent form";

class SignedOut extends Error {}

async function fetchOwn(url, options = {}) {
  const response = await fetch(url, { signal: AbortSignal.timeout(60000), ...options });
  if (new URL(response.url).pathname === "/sign-in") throw new SignedOut();
  return response;
}

async function pageAt(url, options) {
  return new DOMParser().parseFromString(await (await fetchOwn(url, options)).text(), "text/html");
}

// A reason is kept from its first letter, so that no refresh, change of page or new sign-in loses it.
function restoreDraft(card) {
  const draft = sessionStorage.getItem(DRAFT + card.dataset.step);
  const [field, unsent] = [card.querySelector("textarea"), card.querySelector(".unsent")];
  if (draft && field) field.value = draft;
  if (draft && unsent) Object.assign(unsent, { hidden: false }).querySelector("q").textContent = draft;
}

// So is what is typed into any other form that posts, such as a halt or the test box, until a server has taken it.
const isKept = (form) => form?.matches("main form[method=post]:not([action='/sign-in'], [data-step] *)");
const draftKey = (form) => `form for ${form.getAttribute("action")}`;
const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];

function restoreForms() {
  if (location.pathname !== "/sign-in") sessionStorage.removeItem(sessionStorage.getItem(SENT));
  sessionStorage.removeItem(SENT);
  for (const form of [...document.forms].filter(isKept)) {
    const draft = JSON.parse(sessionStorage.getItem(draftKey(form))) ?? {};
    for (const field of fieldsOf(form)) field.value = draft[field.name] ?? field.value;
  }
}

// It keeps its height, so that the next card's buttons never slide under the pointer.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement;
  if (part.matches("[data-step]")) fresh.style.minHeight = `${part.getBoundingClientRect().height}px`;
  part.replaceWith(fresh);
  restoreDraft(fresh);
  if (focused) (fresh.querySelector(focused.matches("textarea") ? "textarea" : ".fate") ?? fresh.querySelector(".fate"))?.focus();
}

// A card or a banner that grows must not move the card that someone is working on.
function holdingStill(change) {
  const card = document.querySelector("[data-step]:focus-within") ?? document.querySelector("[data-step]:hover");
  const top = card?.getBoundingClientRect().top;
  change();
  if (card?.isConnected) scrollBy(0, card.getBoundingClientRect().top - top);
}

// Parts that have not changed stay as they are, with their focus.
function merge(live, fresh) {
  const coming = [...fresh.children];
  const old = new Map([...live.children].map((part) => [part.id, part]));
  for (const [id, part] of old) if (!coming.some((each) => each.id === id)) part.remove();
  coming.forEach((part, index) => {
    const same = old.get(part.id);
    if (!same) {
      live.insertBefore(part, coming.slice(index).map((each) => old.get(each.id)).find(Boolean) ?? null);
      restoreDraft(part);
    } else if (same.dataset.version !== part.dataset.version && !same.matches("[aria-busy]")) {
      replace(same, part);
    }
  });
  live.dataset.version = fresh.dataset.version;
}

function freshCopy() {
  const url = new URL(byId("main").dataset.here, location);
  for (const card of document.querySelectorAll("[data-step]")) url.searchParams.append("keep", card.dataset.step);
  return pageAt(url);
}

function showProblem(card, words) {
  const problem = Object.assign(document.createElement("p"), { className: "notice stop problem", role: "alert", textContent: words });
  card.querySelector(".problem")?.remove();
  card.querySelector("footer").prepend(problem);
}

async function decide(card, form, button) {
  if (card.matches("[aria-busy]")) return;
  card.setAttribute("aria-busy", "true");
  const fields = new FormData(form, button);
  fields.set("back", `/checkpoints/${card.dataset.step}`);
  try {
    fields.set("csrf", (await (await fetchOwn("/pulse")).json()).csrf); // another tab may have signed in anew
    const page = await pageAt(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(fields) });
    const fresh = page.getElementById(card.id);
    if (!fresh) return showProblem(card, `Your decision was not recorded. ${page.querySelector("main .empty p").textContent}`);
    if (!fresh.querySelector(".problem")) sessionStorage.removeItem(DRAFT + card.dataset.step);
    replace(card, fresh);
    fresh.querySelector(".problem, .fate")?.focus({ preventScroll: true });
  } catch (error) {
    byId("signed-out").hidden = !(error instanceof SignedOut);
    const cause = error instanceof SignedOut ? "was not recorded, as your session has ended. Sign in again at the top of the page" : "may not have arrived. It is safe to send it again";
    showProblem(card, `Your decision ${cause}.`);
  } finally {
    card.removeAttribute("aria-busy");
  }
}

function showAges() {
  const words = new Intl.RelativeTimeFormat("en");
  for (const time of document.querySelectorAll("time.ago")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const span = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= size);
    if (span) time.textContent = words.format(-Math.floor(seconds / span[1]), span[0]);
  }
}

async function pulse() {
  try {
    const answer = await fetchOwn("/pulse");
    if (answer.status === 403) location.reload(); // the role has ended
    const { waiting, version, halts, csrf } = await answer.json();
    for (const proof of document.getElementsByName("csrf")) proof.value = csrf;
    Object.assign(byId("waiting"), { textContent: waiting, hidden: !waiting });
    document.title = waiting ? `(${waiting}) ${title}` : title;
    const [live, chain, halted] = ["live", "chain", "halted"].map(byId);
    if ((live && live.dataset.version !== version) || chain?.matches("[data-busy]") || halted.dataset.version !== halts) {
      const page = await freshCopy();
      holdingStill(() => {
        if (live) merge(live, page.getElementById("live"));
        for (const part of [chain, halted]) part?.replaceWith(page.getElementById(part.id));
      });
    }
    byId("offline").hidden = byId("signed-out").hidden = true;
  } catch (error) {
    byId(error instanceof SignedOut ? "signed-out" : "offline").hidden = false;
  }
  showAges();
  setTimeout(pulse, 2000);
}

document.addEventListener("input", ({ target }) => {
  const card = target.closest("[data-step]");
  if (card) sessionStorage.setItem(DRAFT + card.dataset.step, target.value);
  if (!isKept(target.form)) return;
  const draft = Object.fromEntries(fieldsOf(target.form).map((field) => [field.name, field.value]));
  sessionStorage.setItem(draftKey(target.form), JSON.stringify(draft));
});
document.addEventListener("submit", (event) => {
  const [form, button, card] = [event.target, event.submitter, event.target.closest("[data-step]")];
  if (form.id === "sign-out") sessionStorage.clear();
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return event.preventDefault();
  if (isKept(form)) sessionStorage.setItem(SENT, draftKey(form));
  if (!card) return;
  event.preventDefault();
  decide(card, form, button);
});
document.querySelectorAll("[data-step]").forEach(restoreDraft);
restoreForms();
if (byId("waiting")) pulse();
if (matchMedia("(max-width: 760px)").matches) document.querySelector("[data-fold-on-phone]")?.removeAttribute("open");
document.querySelector("[data-submit-on-change]")?.addEventListener("change", (event) => event.currentTarget.submit());
