// Starts a new studio's time zone picker on the browser's own zone.

const picker = document.querySelector("[data-guess-zone]");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if ([...picker.options].some((option) => option.value === zone)) picker.value = zone;
