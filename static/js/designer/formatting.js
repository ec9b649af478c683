// The toolbar above the email: formats, links and variables, for the field that last had the caret.

import { DAYS_OF_COUNT, chipFor, partsOf, sourceOf } from "./chips.js";
import { editorOf, linkTo } from "./text.js";

const TOGGLES = {
  B: ["bold", "removeBold"],
  I: ["italic", "removeItalic"],
  UL: ["makeUnorderedList", "removeList"],
  OL: ["makeOrderedList", "removeList"],
};

export function startFormatting(designer) {
  const toolbar = designer.querySelector(".designer-toolbar");
  let field = null;

  function showState() {
    const isRich = field?.isConnected && field.dataset.kind === "markdown";
    for (const button of toolbar.querySelectorAll("[data-format]")) {
      button.disabled = !isRich;
      button.ariaPressed = Boolean(isRich && editorOf(field).hasFormat(button.dataset.format));
    }
  }

  designer.addEventListener("focusin", ({ target }) => {
    if (target.matches("[data-field]")) field = target;
    else if (target.matches("[data-block]")) field = null;
    showState();
  });
  for (const type of ["keyup", "pointerup"]) designer.addEventListener(type, showState);
  // A click on the toolbar leaves the caret where it is.
  toolbar.addEventListener("mousedown", (event) => event.target.closest("[data-format]") && event.preventDefault());

  toolbar.addEventListener("click", async ({ target }) => {
    const { format, insert } = target.closest("button")?.dataset ?? {};
    if (!format && !insert) return;
    const editor = field?.isConnected && editorOf(field);
    if (!editor) return Regulars.toast("Click in a text first, where the detail should go.", "error");
    if (format === "A") await editLink(editor);
    else if (format) editor[TOGGLES[format][Number(editor.hasFormat(format))]]();
    else await insertChip(editor, insert, target.closest(".menu"));
    showState();
  });

  // In the capture phase, so that Squire sees neither: it would offer to resize a chip, or split a one-line field.
  designer.addEventListener("click", (event) => {
    if (!event.target.matches("[data-chip]")) return;
    event.stopPropagation();
    editChip(event.target);
  }, true);
  designer.addEventListener("keydown", (event) => {
    const { target, key, ctrlKey, metaKey } = event;
    if (!target.matches("[data-field]") || event.isComposing) return;
    const isRich = target.dataset.kind === "markdown";
    const chip = key === "Enter" && selectedChip();
    if (chip) editChip(chip);
    else if (isRich && key === "k" && (ctrlKey || metaKey)) editLink(editorOf(target));
    else if (isRich || !(key === "Enter" || ((ctrlKey || metaKey) && "bi".includes(key)))) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
  showState();
}

function selectedChip() {
  const range = getSelection().getRangeAt(0);
  const chips = [...document.activeElement.querySelectorAll("[data-chip]")];
  const selected = range.cloneContents().querySelectorAll("[data-chip]");
  return selected.length === 1 && !range.toString() && chips.find((chip) => range.intersectsNode(chip));
}

/** Asks for one line. Resolves to it, to null for "Remove", or to undefined if the question was dismissed. */
function ask({ title, label, hint = "", value = "", canRemove = true }) {
  const dialog = document.getElementById("designer-ask");
  const input = Object.assign(dialog.querySelector("input"), { value });
  for (const [selector, text] of [["h2", title], [".label", label], [".hint", hint]]) dialog.querySelector(selector).textContent = text;
  dialog.querySelector("[value=remove]").hidden = !canRemove;
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  const answer = () => ({ apply: input.value.trim(), remove: null })[dialog.returnValue];
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(answer()), { once: true }));
}

async function insertChip(editor, source, menu) {
  menu.hidePopover();
  if (source.includes("…")) {
    const hint = "As the event names it, such as “code”.";
    const name = await ask({ title: "A detail of the event", label: "Its name", hint, canRemove: false });
    if (!name) return;
    source = source.replace("…", name.replace(/[{}"“”|]/g, ""));
  }
  editor.focus();
  editor.insertElement(chipFor(source));
}

async function editChip(chip) {
  const [field, parts] = [chip.closest("[data-field]"), partsOf(chip.dataset.chip)];
  if (parts && DAYS_OF_COUNT.test(parts.name)) return editDays(chip, field, parts);
  const question = parts
    ? { title: parts.name, label: "If it is empty, show", value: parts.fallback }
    : { title: "Edit the code", label: "Code", value: chip.dataset.chip };
  const answer = await ask(question);
  if (answer === undefined) return;
  const source = parts && answer !== null ? sourceOf(parts.name, answer) : answer;
  chip.replaceWith(...(source ? [chipFor(source)] : []));
  field.focus();
}

/** A count is never empty, so its chip asks for its days in place of a fallback. */
async function editDays(chip, field, { name, fallback }) {
  const question = { title: name, label: "Over how many days", value: name.match(DAYS_OF_COUNT)[0] };
  let answer = await ask(question);
  while (typeof answer === "string" && !/^\s*[1-9]\d{0,3}\s*$/.test(answer)) {
    answer = await ask({ ...question, value: answer, hint: "Give a whole number of days, such as 30." });
  }
  if (answer === undefined) return;
  chip.replaceWith(...(answer ? [chipFor(sourceOf(name.replace(DAYS_OF_COUNT, answer.trim()), fallback))] : []));
  field.focus();
}

async function editLink(editor) {
  const range = editor.getSelection().cloneRange();
  const around = range.commonAncestorContainer;
  const link = (around instanceof Element ? around : around.parentElement).closest("a");
  const hint = "A web address, an email address or a phone number.";
  const address = await ask({ title: "Link", label: "Links to", hint, value: link?.dataset.link, canRemove: Boolean(link) });
  editor.focus();
  editor.setSelection(range);
  if (address === undefined || (!link && !address)) return;
  if (link && address) link.title = link.dataset.link = address;
  else if (link) link.replaceWith(...link.childNodes);
  else editor.makeLink(address, linkTo(address));
}
