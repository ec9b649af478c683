// Parts of a form that the server redraws as they are filled in: anything inside [data-live].
// A button with data-act sends its value as `act`. The editor takes over by cancelling `live:change`.

const TYPING_PAUSE_MS = 400;
const TYPED = "textarea, input:not([type=checkbox], [type=radio])";

let changes = 0;
let timer = null;
let waiting = null;
let queue = Promise.resolve();

/** Updates `element` to `markup`, keeping the focus, what is being typed and any open menu. */
function morph(element, markup) {
  Idiomorph.morph(element, markup, {
    ignoreActiveValue: document.activeElement.matches(TYPED),
    callbacks: {
      beforeNodeMorphed: (old, next) => {
        if (!(old instanceof Element)) return true;
        const kept = old.matches("[data-keep]") && old.id === next.id;
        return !kept && !old.matches("[data-keep-open]:has(:popover-open)");
      },
      beforeAttributeUpdated: (name) => name !== "style",
    },
  });
  htmx.process(element);
  element.dispatchEvent(new Event("live:drawn", { bubbles: true }));
}

function fieldsOf(region, act) {
  const fields = new URLSearchParams(act ? { act } : {});
  for (const control of region.querySelectorAll("[name]")) {
    if (control.checked || !control.matches("[type=checkbox], [type=radio]")) fields.append(control.name, control.value);
  }
  return fields;
}

/** Runs requests one at a time, so that each starts from the answer to the one before. */
function enqueue(job) {
  flush();
  queue = queue.then(job).catch(reportError);
  return queue;
}

function flush() {
  clearTimeout(timer);
  const job = waiting;
  waiting = null;
  job?.();
}

function regionOf(element) {
  let region = element.closest("[data-live]");
  while (region?.parentElement.closest("[data-live]")) region = region.parentElement.closest("[data-live]");
  return region;
}

/** Reads the region now. `isCurrent()` later says whether an answer may replace it without undoing newer typing. */
function snapshot(region, act) {
  const seen = changes;
  return { body: fieldsOf(region, act), isCurrent: () => Boolean(act) || seen === changes };
}

function changed(region, act) {
  const detail = { read: () => snapshot(region, act), act };
  if (!region.dispatchEvent(new CustomEvent("live:change", { bubbles: true, cancelable: true, detail }))) return;
  enqueue(async () => {
    const { body, isCurrent } = detail.read();
    const markup = await (await Regulars.send(region.dataset.live, { body }))?.text();
    if (!markup || !isCurrent()) return;
    morph(region, markup);
    if (act) focusAfter(region, act);
  });
}

/** After a button has added or removed controls, goes to the first blank one, or at least stays inside. */
function focusAfter(region, act) {
  const controls = [...region.querySelectorAll("select, input:not([type=hidden])")];
  const owner = act.slice(0, act.lastIndexOf(".") + 1);
  const blank = controls.find(({ name, value }) => !value && name.startsWith(owner) && /\.(field|\d+)$/.test(name));
  if (blank && !act.endsWith(".remove")) blank.focus();
  else if (!region.contains(document.activeElement)) (region.querySelector("[data-act$='.add']") ?? controls[0])?.focus();
}

document.addEventListener("input", ({ target }) => {
  const region = target.name && regionOf(target);
  if (!region) return;
  changes += 1;
  clearTimeout(timer);
  waiting = () => changed(region);
  if (target.matches(TYPED)) timer = setTimeout(flush, TYPING_PAUSE_MS);
  else flush();
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-live] [data-act]");
  if (button) changed(regionOf(button), button.dataset.act);
});

document.addEventListener("focusout", flush);

Regulars.live = { enqueue, focusAfter, morph, isWaiting: () => waiting !== null };
