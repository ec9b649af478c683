// On a slow connection a page can be used before its scripts arrive. This holds what is typed, chosen or pressed
// meanwhile, and passes it on once they listen. It is the only script that loads before the page is drawn.

{
  const held = [];
  const hold = (event) => {
    event.stopPropagation();
    held.push(event);
  };
  const types = ["input", "change"];
  for (const type of types) addEventListener(type, hold, true);

  // A button would otherwise do nothing, or act without asking first. Only the last press counts.
  let pressed;
  const holdPress = (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    pressed = button;
  };
  addEventListener("click", holdPress, true);

  // On the window, so that it comes after htmx has started.
  addEventListener("DOMContentLoaded", () => {
    for (const type of types) removeEventListener(type, hold, true);
    removeEventListener("click", holdPress, true);
    for (const { target, type } of held) target.dispatchEvent(new Event(type, { bubbles: true }));
    pressed?.click();
  });
}
