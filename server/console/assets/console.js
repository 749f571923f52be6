// Conveniences. Every screen works without them.

const refreshMs = 2000;
const sendingMs = 30000;
const typingPauseMs = 600;

/**
 * Fetches a page.
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function pageAt(url, options) {
  try {
    const response = await fetch(url, options);
    if (response.status === 401 && !options) location.reload();
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null; // the service is away, and the next try may reach it
  }
}

/**
 * Brings a part of the page up to date, unless someone is using it.
 * @param {HTMLElement} shown
 * @param {Document | null} page
 */
function update(shown, page) {
  const fresh = page?.getElementById(shown.id);
  if (!fresh) return;
  if (shown.dataset.live === "append") {
    shown.append(...[...fresh.children].filter(({ id }) => id && !document.getElementById(id)));
  } else if (fresh.textContent !== shown.textContent && !shown.contains(document.activeElement)) {
    shown.replaceWith(fresh);
  }
}

// While a form is on its way, a refresh would take the banner that is meant for the next page.
let sentAt = -Infinity;
addEventListener("submit", () => (sentAt = performance.now()));

async function keepLive() {
  const shown = document.querySelector("[data-live]");
  if (!(shown instanceof HTMLElement)) return;
  if (!document.hidden && performance.now() - sentAt > sendingMs) {
    const page = await pageAt(location.href);
    const approvals = document.getElementById("to-approvals");
    update(shown, page);
    if (approvals) update(approvals, page);
  }
  setTimeout(keepLive, refreshMs);
}

/** @param {HTMLTextAreaElement} editor */
function checkWhileTyping(editor) {
  let timer = 0;
  async function check() {
    const text = editor.value;
    const csrf = String(new FormData(editor.form ?? undefined).get("csrf"));
    const body = new URLSearchParams({ do: "check", csrf, document: text });
    const fresh = (await pageAt(location.pathname, { method: "POST", body }))?.getElementById("findings");
    if (fresh && editor.value === text) document.getElementById("findings")?.replaceChildren(...fresh.children);
  }
  editor.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(check, typingPauseMs);
  });
}

/**
 * @param {HTMLTextAreaElement} editor
 * @param {number} number
 */
function selectLine(editor, number) {
  const lines = editor.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  editor.focus();
  editor.setSelectionRange(end - (lines[number - 1]?.length ?? 0), end);
  editor.scrollTop = (editor.scrollHeight * (number - 5)) / lines.length;
}

/**
 * @param {HTMLButtonElement} button
 * @param {HTMLElement} source
 */
async function copy(button, source) {
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // a page without TLS has no clipboard
  }
}

const textarea = document.querySelector("textarea.editor");
const documentEditor = textarea instanceof HTMLTextAreaElement ? textarea : null;

document.addEventListener("click", (event) => {
  const button = event.target;
  if (!(button instanceof HTMLButtonElement)) return;
  const { confirm: question, copy: sourceId, line, tick } = button.dataset;
  const source = sourceId && document.getElementById(sourceId);
  if (question && !confirm(question)) event.preventDefault();
  if (source) void copy(button, source);
  if (line && documentEditor) selectLine(documentEditor, Number(line));
  for (const box of tick ? document.querySelectorAll("input") : []) {
    if (box.className === tick && !box.checked) box.click();
  }
});

if (documentEditor) checkWhileTyping(documentEditor);
const current = document.querySelector("nav [aria-current]");
// On a phone the menu is one row, so scroll to the current entry.
if (current instanceof HTMLElement) current.parentElement?.scrollTo(current.offsetLeft - 100, 0);
setTimeout(keepLive, refreshMs);

// Reloading a form's answer would send the form again.
history.replaceState(null, "", location.href);
// A page that the browser kept for Back says what was, and its forms may be spent.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
