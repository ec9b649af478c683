// The editor's side of saving: every change goes to the server in turn, and the answer redraws the page.

const { enqueue, focusAfter, isWaiting, morph } = Regulars.live;
const { holding, reveal, showFolds } = Regulars.tree;

const byId = (id) => document.getElementById(id);
const editor = byId("editor");
const cardOf = (id) => byId(`tree-card-${id}`);
const selected = () => byId("panel").dataset.part;

let underWay = 0;
// The change that could not be saved. It stays on the page, to be tried again.
let unsaved = null;
// The panel's settings that were changed since the last save.
const touched = new Set();

function showState() {
  byId("save-state").dataset.state = underWay || isWaiting() ? "saving" : unsaved ? "unsaved" : "saved";
}

/** `read` gives the fields when the change's turn comes. Resolves to whether it was saved. */
async function save(read) {
  underWay += 1;
  showState();
  const saved = await enqueue(() => attempt(read));
  underWay -= 1;
  showState();
  return saved;
}

async function attempt(read) {
  const { body, isCurrent = () => !isWaiting() } = read();
  const isTyping = body.get("edit") === "update";
  // Any other answer would redraw the panel over what has not been saved.
  if (unsaved?.isTyping && !isTyping && !(await attempt(unsaved.read))) return false;
  body.set("revision", byId("editor-bar").dataset.revision);
  body.set("selected", selected());
  Regulars.clearErrorToasts();
  const response = await Regulars.send(editor.dataset.url, { body });
  const overtaken = response?.status === 409;
  unsaved = !response?.ok && (isTyping || overtaken) ? { read, isTyping } : null;
  if (!response) return false;
  const markup = await response.text();
  byId("editor-alert").innerHTML = overtaken ? markup : "";
  if (!overtaken && isCurrent()) touched.clear();
  if (!overtaken) draw(markup, isCurrent());
  return !overtaken;
}

function draw(markup, withPanel) {
  const answer = document.createRange().createContextualFragment(markup);
  const [bar, tree, panel] = ["editor-bar", "tree", "panel"].map((id) => answer.getElementById(id));
  const anchor = document.activeElement.closest(".tree [id]:is(button)") ?? cardOf(selected()) ?? cardOf("@trigger");
  holding(anchor, () => {
    morph(byId("editor-bar"), bar);
    morph(byId("tree"), tree);
    showFolds();
  });
  if (withPanel || panel.dataset.part !== selected()) drawPanel(panel);
}

function drawPanel(panel) {
  morph(byId("panel"), panel);
  for (const card of editor.querySelectorAll("[data-card][aria-current]")) card.removeAttribute("aria-current");
  cardOf(selected())?.setAttribute("aria-current", "true");
  const url = new URL(location);
  if (selected()) url.searchParams.set("step", selected());
  else url.searchParams.delete("step");
  if (url.href !== location.href) history.replaceState(history.state, "", url);
}

/** Runs `job` once everything typed so far is saved, and not if that fails. */
function onceSaved(job) {
  return enqueue(async () => {
    if (unsaved?.isTyping) await attempt(unsaved.read);
    showState();
    if (!unsaved?.isTyping) await job();
  });
}

function focusPanel(id) {
  const first = byId("panel").querySelector(".panel-body :is(select, textarea, input:not([type=hidden]), [data-act])");
  (byId(id) ?? first ?? byId("panel-title")).focus();
  reveal(cardOf(selected()));
}

function select(part, focus) {
  return onceSaved(async () => {
    const before = selected();
    const response = await Regulars.send(`${editor.dataset.panelUrl}?step=${encodeURIComponent(part)}`, { method: "GET" });
    if (!response) return;
    drawPanel(document.createRange().createContextualFragment(await response.text()).firstElementChild);
    if (selected()) focusPanel(focus);
    else cardOf(before)?.focus();
  });
}

/** A change to the tree. `fields` name it; the focus then goes where the person would look next. */
async function edit(fields) {
  const before = selected();
  const gapBefore = cardOf(fields.step)?.closest(".node")?.previousElementSibling.querySelector(".plus");
  const place = [...editor.querySelectorAll(".plus")].indexOf(gapBefore);
  if (!(await save(() => ({ body: new URLSearchParams(fields) })))) return;
  const { summary } = byId("editor-bar").dataset;
  if (["undo", "redo"].includes(fields.edit)) return Regulars.toast(`${fields.edit === "undo" ? "Undid" : "Redid"} ${summary}.`);
  if (["delete", "clear"].includes(fields.edit)) Regulars.toast("Deleted. Undo brings it back.");
  else byId("editor-news").textContent = `Done: ${summary}.`;
  if (selected() && selected() !== before) return focusPanel();
  const next = cardOf(fields.step) ?? editor.querySelectorAll(".plus")[place] ?? cardOf("@trigger");
  reveal(next);
  next.focus();
}

function settingOf(control) {
  return control.closest("textarea, .panel-body > fieldset");
}

/** The server keeps what is not sent, so someone else's changes to the step's other settings stay. */
function onlyTouched(read) {
  return () => {
    const snapshot = read();
    for (const control of byId("panel").querySelectorAll("[name]")) {
      if (!touched.has(settingOf(control))) snapshot.body.delete(control.name);
    }
    return snapshot;
  };
}

const COMMANDS = {
  retry: ({ revision }) => {
    if (revision) byId("editor-bar").dataset.revision = revision;
    if (unsaved) save(revision && unsaved.isTyping ? onlyTouched(unsaved.read) : unsaved.read);
  },
  reload: () => {
    unsaved = null;
    location.reload();
  },
  publish: ({ url }) =>
    onceSaved(() => htmx.ajax("GET", `${url}?revision=${byId("editor-bar").dataset.revision}`, "#dialogs")),
  backtest: ({ url }) => onceSaved(() => htmx.ajax("POST", url, { swap: "none" })),
  "next-problem": () => {
    const cards = [...editor.querySelectorAll("[data-card]:has(.step-problem)")];
    select(cards[(cards.indexOf(cardOf(selected())) + 1) % cards.length].dataset.card);
  },
};

document.addEventListener("click", (event) => {
  const link = event.target.closest(".editor-bar a");
  if (link && (underWay || isWaiting())) {
    event.preventDefault();
    onceSaved(() => setTimeout(() => location.assign(link.href)));
  }
  const button = event.target.closest("button");
  if (!button || button.ariaDisabled) return;
  const { card, command, select: part, focus, edit: name, step = "", branch = "" } = button.dataset;
  if ((card ?? part) !== undefined) select(card ?? part, focus);
  else if (name) edit({ edit: name, step, branch });
  else COMMANDS[command]?.(button.dataset);
});

editor.addEventListener("live:change", async (event) => {
  event.preventDefault();
  const { target: region, detail } = event;
  const { step } = region.dataset;
  const saved = await save(() => {
    const snapshot = detail.read();
    snapshot.body.set("edit", "update");
    snapshot.body.set("step", step);
    return snapshot;
  });
  if (saved && detail.act) focusAfter(region, detail.act);
});

editor.addEventListener("input", ({ target }) => {
  if (!target.name) return;
  touched.add(settingOf(target));
  byId("save-state").dataset.state = "saving";
});

editor.addEventListener("click", ({ target }) => target.closest("[data-act]") && touched.add(settingOf(target)));

addEventListener("beforeunload", (event) => (underWay || unsaved || isWaiting()) && event.preventDefault());

if (selected()) reveal(cardOf(selected()));

Regulars.editor = { byId, cardOf, edit, onceSaved, select, selected };
