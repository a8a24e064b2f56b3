// Ads are strangers' text: it reaches the page through textContent only.

const SECRET = document.querySelector("meta[name=review-secret]").content;
const LABEL_KEYS = { h: "housing", e: "employment", c: "credit", p: "political", o: "other", u: "unclear" };
const CHOICE_KEYS = "abcdefghijklmnopqrstuvwxyz";

let session = null;
let place = 0;
let item = null; // Null past the last one.
let wayBack = null; // The place in the list that a search led away from.
let dismissing = null;
let picking = null; // The label whose subclasses are being chosen, and those chosen so far.
let isBusy = false;
let isFinished = false;

const element = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const described = ({ label, subclasses }) => label + (subclasses.length ? ` (${subclasses.map(words).join(", ")})` : "");

function put(id, text) {
  element(id).textContent = text || "";
  element(id).hidden = !text;
}

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function report(kind, message) {
  element("status").className = kind;
  element("status").textContent = message;
}

async function call(path, body) {
  const headers = { "X-Review-Secret": SECRET, "Content-Type": "application/json" };
  const request = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error("adaudit review does not answer. Start it again, and reload this page.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// What Enter saves: the person's own earlier answer, or else the model's best guess.
function proposal() {
  if (!item?.hints || item.saved) return item?.saved;
  const { label, subclasses, suggested_label, is_doubtful } = item.hints;
  const best = (is_doubtful && suggested_label) || label;
  return { label: best, subclasses: best === label ? subclasses : [] };
}

function progressOf({ state, checks_left, note }) {
  return {
    open: `${counted(checks_left, "check")} left until it is confirmed or gone`,
    confirmed: "confirmed",
    gone: "gone",
    reduced: "checked; the rebuild shows if its remaining ads still make a finding",
    needs_sample: "across advertisers, so only a blind sample settles it",
    dismissed: `dismissed: ${note}`,
  }[state];
}

// A lead's sentence tells of the audience, which must not sway a label. So it is shown only when dismissing.
function leadRow(lead) {
  const isDismissed = lead.state === "dismissed";
  const button = make("button", { className: "small" }, isDismissed ? "Undo" : "Dismiss");
  button.dataset[isDismissed ? "undo" : "dismiss"] = lead.finding_id;
  const progress = make("span", { className: "state" }, progressOf(lead));
  const row = make("li", {}, make("span", {}, `Lead ${number(lead.rank)} `, make("small", {}, lead.finding_id), ": ", progress), button);
  row.dataset.state = lead.state;
  return row;
}

function drawLeads() {
  const open = session.leads.filter((lead) => lead.state === "open").length;
  const more = session.more_leads ? `, of the first ${session.leads.length}. ${number(session.more_leads)} more follow` : "";
  put("leads-title", `${counted(open, "lead")} still open in this review${more}`);
  element("all-leads").hidden = isFinished || !session.leads.length;
  element("leads").replaceChildren(...session.leads.map(leadRow));
}

function drawItem() {
  element("own-leads").replaceChildren(...item.leads.map(leadRow));
  put("why", item.selection === "possible_lead" && "This ad could make a lead if it offers housing, a job or credit.");
  put("gloss", item.gloss);
  element("glossed").hidden = !item.gloss;
  const said = item.dispute.map(({ reviewer, label }) => `${reviewer} said ${label}`).join(", and ");
  put("dispute", said && `In dispute: ${said}. It confirms nothing until most reviewers give one class.`);
  put("in-sample", item.sample_command && `You labelled this in a blind sample. To correct it there, run: ${item.sample_command}`);
  put("page-name", item.page_name ?? "Unnamed page");
  put("text", item.text);
  put("link-title", item.link_title);
  put("link-description", item.link_description);
  element("link").hidden = !item.link_title && !item.link_description;
  element("synthetic").hidden = !item.is_synthetic;
  put("saved", item.saved && `You said ${described(item.saved)}`);
  put("sharing", `Ad ${item.ad_id} · ${item.ads > 1 ? `${number(item.ads)} ads share this text` : "no other has this text"}`);
  const { hints } = item;
  element("hints").hidden = !hints;
  const purpose = session.is_sample ? "measure the model's error" : "be compared with another reviewer's";
  put("blind", !hints && `Other labels are hidden, so that yours can ${purpose}.`);
  element("library").hidden = !hints?.library_url;
  if (!hints) return;
  element("library").href = hints.library_url ?? "";
  put("label", described(hints));
  put("suggested", hints.suggested_label ?? "–");
  element("label").dataset.label = hints.label;
  element("suggested").dataset.label = hints.suggested_label ?? "";
  element("doubtful").hidden = !hints.is_doubtful;
  put("confidence", hints.confidence === null ? "–" : `${Math.floor(hints.confidence * 100 + 1e-9)}%`);
  put("declared", hints.declared_categories.map(words).join(", ") || "–");
  put("reason", hints.reason);
}

function drawEnd() {
  const skipped = session.total - session.labelled;
  put("end-title", isFinished ? "Finished" : "That was the last one");
  const outcome = session.has_changes ? "The terminal shows the rebuild." : "Nothing has changed.";
  const next = isFinished ? `${outcome} You can close this page.` : "Press Q to finish. To change a label, press B to go back, or M to list yours.";
  put("end-text", `You labelled ${counted(session.labelled, "text")}${skipped ? ` and left ${number(skipped)}` : ""}. ${next}`);
}

function drawPicker() {
  put("picker-title", picking.label === "employment" ? "Which job family?" : `Which kinds of ${picking.label}?`);
  const buttons = session.subclasses[picking.label].map((name, position) => {
    const button = make("button", {}, make("kbd", {}, CHOICE_KEYS[position].toUpperCase()), words(name));
    button.dataset.key = CHOICE_KEYS[position];
    button.setAttribute("aria-pressed", picking.subclasses.includes(name));
    return button;
  });
  element("choices").replaceChildren(...buttons);
}

function draw() {
  put("title", session.title);
  put("place", item && (wayBack === null ? `${number(place + 1)} of ${number(session.total)}` : "From your search"));
  put("tally", `${number(session.labelled)} labelled by ${session.reviewer}`);
  Object.assign(element("progress"), { max: session.total, value: session.labelled });
  element("item").hidden = !item;
  element("end").hidden = Boolean(item);
  element("keys").hidden = isFinished || Boolean(picking);
  element("search").hidden = isFinished;
  element("dismiss").hidden = !ownLead();
  element("labels").inert = !item;
  element("picker").hidden = !picking;
  element("accept").hidden = !proposal();
  put("proposal", proposal() && `Accept ${described(proposal())}`);
  (item ? drawItem : drawEnd)();
  drawLeads();
  if (picking) drawPicker();
}

async function go(target, from = null) {
  const next = from === null ? Math.max(0, Math.min(target, session.total)) : target;
  item = from !== null || next < session.total ? await call(`items/${next}`) : null;
  [place, wayBack, picking] = [next, from, null];
  // The secret is new for each review, so a reload comes back here and a later review does not.
  sessionStorage.setItem(SECRET, JSON.stringify([place, wayBack]));
  if (element("found").contains(document.activeElement)) document.activeElement.blur();
  element("found").hidden = true;
  draw();
  element("text").scrollTop = 0;
  window.scrollTo(0, 0);
}

async function save(answer) {
  session = await call(`items/${place}`, answer).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  const { leads } = await call(`items/${place}`);
  const outcomes = leads.map((lead) => ` Lead ${number(lead.rank)}: ${progressOf(lead)}.`).join("");
  const which = wayBack === null ? `number ${number(place + 1)}` : `ad ${item.ad_id}`;
  report("saved", `Saved ${which} as ${described(answer)}, for ${counted(item.ads, "ad")}.${outcomes}`);
  await go(wayBack ?? place + 1);
}

async function move(step) {
  await go(wayBack ?? place + step);
  report("", "");
}

async function search(query) {
  const results = await call(`search?${new URLSearchParams({ words: query })}`);
  const rows = results.map(({ ad_id, page_name, excerpt, saved }) => {
    const about = `${page_name ?? "Unnamed page"} · Ad ${ad_id}${saved ? ` · You said ${saved}` : ""}`;
    const button = make("button", {}, make("small", { dir: "auto" }, about), make("span", { dir: "auto" }, excerpt));
    button.dataset.ad = ad_id;
    return make("li", {}, button);
  });
  const [some, none] = query.trim() ? ["The best matches", "No ad matches"] : ["Your latest labels", "You have no labels yet"];
  put("found-title", rows.length ? some : none);
  element("results").replaceChildren(...rows);
  element("found").hidden = false;
  window.scrollTo(0, 0);
  element("results").querySelector("button")?.focus();
}

async function openAd(ad_id) {
  await go(await call("open", { ad_id }), wayBack ?? place);
  report("", "");
}

function ownLead() {
  return item?.leads.find((lead) => lead.state !== "dismissed");
}

function startDismissing(id) {
  dismissing = [...(item?.leads ?? []), ...session.leads].find((lead) => lead.finding_id === id);
  put("dismissal-title", `Dismiss lead ${number(dismissing.rank)}`);
  put("sentence", dismissing.sentence);
  put("refusal", "");
  element("note").value = "";
  element("dismissal").showModal();
}

async function changeLead(path, change, outcome) {
  session = await call(path, change);
  if (item) item = await call(`items/${place}`);
  report("saved", `${change.finding_id} ${outcome}.`);
}

function dismiss() {
  return changeLead("dismiss", { finding_id: dismissing.finding_id, note: element("note").value }, "is dismissed").then(
    () => element("dismissal").close(),
    (error) => put("refusal", error.message),
  );
}

async function finish() {
  session = await call("finish", {});
  [item, isFinished] = [null, true];
  element("found").hidden = true;
  report("", "");
}

function startPicking(label) {
  picking = { label, subclasses: proposal()?.label === label ? proposal().subclasses : [] };
}

function toggle(name) {
  const others = picking.label === "employment" ? [] : picking.subclasses.filter((chosen) => chosen !== name);
  picking.subclasses = picking.subclasses.includes(name) ? others : [...others, name];
}

function pickerAction(key) {
  if (key === "enter") return () => save(picking);
  if (key === "escape") return () => (picking = null);
  const letter = key.replace("shift+", "");
  const name = letter.length === 1 && session.subclasses[picking.label][CHOICE_KEYS.indexOf(letter)];
  return name ? () => toggle(name) : null;
}

function actionFor(key) {
  if (!session || isFinished) return null;
  if (picking) return pickerAction(key);
  if (key === "escape") return () => (element("found").hidden = true);
  if (key === "/" || key === "shift+/") return () => element("words").focus();
  if (key === "m") return () => search("");
  if (key === "s" || key === "arrowright") return () => move(1);
  if (key === "b" || key === "arrowleft") return () => move(-1);
  if (key === "q") return finish;
  if (!item) return null;
  if (key === "d") return ownLead() && (() => startDismissing(ownLead().finding_id));
  if (key === "enter" && proposal()) return () => save(proposal());
  const label = LABEL_KEYS[key.replace("shift+", "")];
  if (!label) return null;
  if (key.startsWith("shift+") && session.subclasses[label]) return () => startPicking(label);
  return () => save({ label, subclasses: [] });
}

// A key pressed while the next ad loads is dropped: it would label an ad that nobody has seen.
async function perform(action) {
  if (isBusy) return;
  isBusy = true;
  try {
    await action();
    draw();
  } catch (error) {
    report("failed", error.message);
    window.scrollTo(0, 0);
  } finally {
    isBusy = false;
  }
}

function actionOf({ key, ad, dismiss, undo }) {
  if (ad) return () => openAd(ad);
  if (dismiss) return () => startDismissing(dismiss);
  if (undo) return () => changeLead("undo-dismissal", { finding_id: undo }, "is open again");
  return key && actionFor(key);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || element("dismissal").open) return;
  if (event.target === element("words")) {
    if (event.key !== "Escape") return;
    event.target.blur();
  }
  if (event.key === "Enter" && event.target.closest("a, button, summary")) {
    if (event.repeat) event.preventDefault();
    return;
  }
  // Among the results, a letter would label the ad behind them.
  if (event.target.closest("#found") && event.key !== "Escape") return;
  const action = actionFor((event.shiftKey ? "shift+" : "") + event.key.toLowerCase());
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) perform(action);
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button, summary");
  if (event.detail) control?.blur(); // After a mouse click, Enter must accept, and not click again.
  if (!control || event.detail > 1) return; // A double click's second half would land on the next ad.
  const action = actionOf(control.dataset);
  if (action) perform(action);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  perform(event.target === element("search") ? () => search(element("words").value) : dismiss);
});

element("keep").addEventListener("click", () => element("dismissal").close());

perform(async () => {
  session = await call("session");
  await go(...(JSON.parse(sessionStorage.getItem(SECRET)) ?? [session.resume_at]));
});
