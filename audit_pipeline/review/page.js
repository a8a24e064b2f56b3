// Ads are strangers' text: it reaches the page through textContent only.

const SECRET = document.querySelector("meta[name=review-secret]").content;
const LABEL_KEYS = { h: "housing", e: "employment", c: "credit", p: "political", o: "other", u: "unclear" };
const CHOICE_KEYS = "abcdefghijklmnopqrstuvwxyz";

let session = null;
let place = 0;
let item = null; // Null past the last one.
let picking = null; // The label whose subclasses are being chosen, and those chosen so far.
let isBusy = false;
let isFinished = false;

const element = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const described = ({ label, subclasses }) => label + (subclasses.length ? ` (${subclasses.map(words).join(", ")})` : "");

function put(id, text) {
  element(id).textContent = text ?? "";
  element(id).hidden = !text;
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

function drawItem() {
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
  element("blind").hidden = Boolean(hints);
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
  const outcome = session.labelled ? "The terminal shows the rebuild." : "Nothing has changed.";
  const next = isFinished ? `${outcome} You can close this page.` : "Press Q to finish, or B to go back.";
  put("end-text", `You labelled ${counted(session.labelled, "text")}${skipped ? ` and left ${number(skipped)}` : ""}. ${next}`);
}

function drawPicker() {
  put("picker-title", picking.label === "employment" ? "Which job family?" : `Which kinds of ${picking.label}?`);
  const buttons = session.subclasses[picking.label].map((name, position) => {
    const [button, key] = [document.createElement("button"), document.createElement("kbd")];
    button.dataset.key = CHOICE_KEYS[position];
    button.setAttribute("aria-pressed", picking.subclasses.includes(name));
    key.textContent = CHOICE_KEYS[position].toUpperCase();
    button.append(key, words(name));
    return button;
  });
  element("choices").replaceChildren(...buttons);
}

function draw() {
  put("title", session.title);
  put("place", item && `${number(place + 1)} of ${number(session.total)}`);
  put("tally", `${number(session.labelled)} labelled by ${session.reviewer}`);
  Object.assign(element("progress"), { max: session.total, value: session.labelled });
  element("item").hidden = !item;
  element("end").hidden = Boolean(item);
  element("keys").hidden = isFinished || Boolean(picking);
  element("labels").inert = !item;
  element("picker").hidden = !picking;
  element("accept").hidden = !proposal();
  put("proposal", proposal() && `Accept ${described(proposal())}`);
  (item ? drawItem : drawEnd)();
  if (picking) drawPicker();
}

async function go(target) {
  const next = Math.max(0, Math.min(target, session.total));
  item = next < session.total ? await call(`items/${next}`) : null;
  place = next;
  window.scrollTo(0, 0);
}

async function save(answer) {
  session = await call(`items/${place}`, answer).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  picking = null;
  report("saved", `Saved number ${number(place + 1)} as ${described(answer)}, for ${counted(item.ads, "ad")}.`);
  await go(place + 1);
}

async function move(step) {
  await go(place + step);
  report("", "");
}

async function finish() {
  session = await call("finish", {});
  [item, isFinished] = [null, true];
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
  if (key === "s" || key === "arrowright") return () => move(1);
  if (key === "b" || key === "arrowleft") return () => move(-1);
  if (key === "q") return finish;
  if (!item) return null;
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

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target.closest("a, button")) return;
  const action = actionFor((event.shiftKey ? "shift+" : "") + event.key.toLowerCase());
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) perform(action);
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (event.detail) control?.blur(); // After a mouse click, Enter must accept, and not click again.
  const action = control?.dataset.key && actionFor(control.dataset.key);
  if (action) perform(action);
});

perform(async () => {
  session = await call("session");
  await go(session.resume_at);
});
