// Enter sends the assistant's box. In the editor, its dialog opens once everything typed is saved.

function openDialog() {
  const { url } = document.getElementById("open-assistant").dataset;
  Regulars.editor.onceSaved(() => htmx.ajax("GET", url, "#dialogs"));
}

document.addEventListener("click", ({ target }) => target.closest("#open-assistant") && openDialog());

document.addEventListener("keydown", (event) => {
  const { key, shiftKey, isComposing, target } = event;
  if (key !== "Enter" || shiftKey || isComposing || !target.matches(".assistant-box textarea")) return;
  event.preventDefault();
  target.form.requestSubmit();
});

// The editor is reached with this when the assistant has just answered.
const address = new URL(location);
if (Regulars.editor && address.searchParams.has("assistant")) {
  address.searchParams.delete("assistant");
  history.replaceState(history.state, "", address);
  openDialog();
}
