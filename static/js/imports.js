// Refuses a file that is too large before sending it, and drops a preview that no longer fits the choices.

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-most-megabytes]")) describeFile(target);
  else if (target.form?.matches("[data-review]")) markChanged(target.form);
});

function describeFile(input) {
  const [file] = input.files;
  const most = input.dataset.mostMegabytes;
  input.setCustomValidity(file?.size > most * 2 ** 20 ? `This file is over ${most} MB. Split it into smaller files.` : "");
  input.reportValidity();
  // Whatever Regulars has heard since the file was saved is newer than the file.
  input.form.elements.saved_at.value = file?.lastModified ?? "";
}

function markChanged(form) {
  const button = form.querySelector("[data-changed-label]");
  if (!button) return;
  button.textContent = button.dataset.changedLabel;
  button.removeAttribute("formaction");
  form.querySelector("[data-preview]").classList.add("outdated");
}
