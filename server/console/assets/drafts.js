// Keeps what is typed into any form until it is saved or discarded: across a reload, Back, a link and a new sign-in.
// A draft stays in its tab, and never holds a password, or a text that may have one in it.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */
/** @typedef {Record<string, string>} Values */
/** @typedef {{base: string, stored: Values, typed: Values}} Draft */

const { person, answer } = document.body.dataset;
// This entry names the draft whose form was sent last.
const sentKey = "sent";

/** @param {HTMLFormElement} form */
function fieldsOf(form) {
  const typed = "input:not([type=hidden], [type=password]), select, textarea:not([data-secret])";
  return /** @type {Field[]} */ ([...form.querySelectorAll(typed)]);
}

/**
 * @param {Field} field
 * @returns {field is HTMLInputElement}
 */
const isBox = (field) => field.type === "checkbox";

/** @param {Field} field */
const nameOf = (field) => (isBox(field) ? `${field.name}=${field.value}` : field.name);

/** @param {Field} field */
const typedIn = (field) => (isBox(field) ? String(field.checked) : field.value);

/** @param {Field} field */
function drawnIn(field) {
  if (field instanceof HTMLSelectElement) {
    return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value ?? "";
  }
  return isBox(field) ? String(field.defaultChecked) : /** @type {HTMLTextAreaElement} */ (field).defaultValue;
}

/**
 * @param {HTMLFormElement} form
 * @param {(field: Field) => string} read
 */
const valuesOf = (form, read) => Object.fromEntries(fieldsOf(form).map((field) => [nameOf(field), read(field)]));

/**
 * @param {Values} a
 * @param {Values} b
 */
const agree = (a, b) => Object.entries(a).every(([name, value]) => value === (b[name] ?? value));

/** @param {HTMLFormElement} form */
const baseOf = (form) => /** @type {HTMLInputElement} */ (form.elements.namedItem("base"));

/**
 * Names a form by its screen, its object and its first field. A form that has nothing to keep has no key.
 * @param {HTMLFormElement} form
 */
function keyOf(form) {
  const [first] = fieldsOf(form);
  const query = new URLSearchParams(location.search);
  const object = [query.get("id"), query.get("restore")];
  return first && baseOf(form) ? JSON.stringify([person, location.pathname, object, first.name]) : "";
}

/**
 * @param {string} key
 * @returns {Draft | null}
 */
const draftAt = (key) => JSON.parse(sessionStorage.getItem(key) ?? "null");

/** @param {HTMLFormElement} form */
function keep(form) {
  const key = keyOf(form);
  if (!key) return;
  const { base, stored } = draftAt(key) ?? { base: baseOf(form).value, stored: valuesOf(form, drawnIn) };
  const typed = valuesOf(form, typedIn);
  sessionStorage.removeItem(key);
  if (agree(typed, stored)) return;
  try {
    sessionStorage.setItem(key, JSON.stringify({ base, stored, typed }));
  } catch {
    tell(form, "This is too large to be kept as a draft. It is lost if you leave the page without saving it.");
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 */
function tell(form, text) {
  form.querySelector(".draft")?.remove();
  const note = Object.assign(document.createElement("p"), { className: "banner plain draft", textContent: text });
  note.role = "status";
  form.prepend(note);
  return note;
}

/** @param {HTMLFormElement} form */
function restore(form) {
  const key = keyOf(form);
  const draft = draftAt(key);
  if (!draft) return;
  const drawn = valuesOf(form, drawnIn);
  if (agree(drawn, draft.typed)) {
    if (answer !== "returned") sessionStorage.removeItem(key);
    return;
  }
  // If what is stored has changed under the draft, its own base makes the service show the conflict.
  if (agree(drawn, draft.stored)) {
    sessionStorage.setItem(key, JSON.stringify({ ...draft, base: baseOf(form).value }));
  } else {
    baseOf(form).value = draft.base;
    form.querySelector("[name=theirs]")?.remove();
  }
  for (const field of fieldsOf(form)) {
    const value = draft.typed[nameOf(field)];
    if (value === undefined || value === typedIn(field)) continue;
    if (isBox(field)) field.checked = value === "true";
    else field.value = value;
    field.closest("details")?.setAttribute("open", "");
  }
  const discard = Object.assign(document.createElement("a"), { href: location.pathname + location.search });
  discard.append("Discard it");
  discard.dataset.discard = "";
  tell(form, "Your unsaved draft is back. ").append(discard);
}

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element && target.closest("form");
  if (!form) return;
  keep(form);
  // The question was about what the form held before.
  if (keyOf(form) === sessionStorage.getItem(sentKey)) document.getElementById("question")?.remove();
});

document.addEventListener("submit", ({ target: form }) => {
  if (!(form instanceof HTMLFormElement) || form.closest("#question")) return;
  if (form.classList.contains("self")) sessionStorage.clear();
  else sessionStorage.setItem(sentKey, keyOf(form));
});

document.addEventListener("click", ({ target }) => {
  const form = target instanceof Element && target.closest("[data-discard]")?.closest("form");
  if (form) sessionStorage.removeItem(keyOf(form));
});

if (answer === "acted") sessionStorage.removeItem(sessionStorage.getItem(sentKey) ?? "");
if (answer !== "returned") sessionStorage.removeItem(sentKey);
for (const form of document.forms) restore(form);
