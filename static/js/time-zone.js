// Starts a new studio's time zone on the browser's own. The currency follows the zone until someone chooses one.

const picker = document.querySelector("[data-guess-zone]");
const currency = picker.form.elements.currency;

function choose(select, value) {
  if ([...select.options].some((option) => option.value === value)) select.value = value;
}

function followZone() {
  choose(currency, picker.selectedOptions[0].dataset.currency);
}

// A form that came back with a mistake keeps what was chosen.
if (!picker.form.elements.studio.defaultValue) {
  choose(picker, Intl.DateTimeFormat().resolvedOptions().timeZone);
  followZone();
  picker.addEventListener("change", followZone);
  currency.addEventListener("change", () => picker.removeEventListener("change", followZone));
}
