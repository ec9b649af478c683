// Variables as chips. A chip is an image of its name, since the caret and Backspace treat only an image as one piece.

const FONT = "600 13px Arial, sans-serif";
const WITH_FALLBACK = /^\{\{\s*([^|"“]+?)(?: or ["“]([^"“”]*)["”])?\s*\}\}$/;
export const DAYS_OF_COUNT = /(?<=^(?:Number of .+|Visits|Amount spent) in the (?:last|next) )\d+(?= days$)/i;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: FONT });

/** The name and fallback of a chip such as `{{ First name or "there" }}`. Other chips hold code. */
export function partsOf(source) {
  const [, name, fallback = ""] = source.match(WITH_FALLBACK) ?? [];
  return name && !name.includes(".") ? { name, fallback } : null;
}

export function sourceOf(name, fallback) {
  return fallback ? `{{ ${name} or "${fallback.replace(/["“”]/g, "’").replace(/[{}]/g, "")}" }}` : `{{ ${name} }}`;
}

function labelOf(source) {
  const parts = partsOf(source);
  if (parts) return parts.fallback ? `${parts.name} or “${parts.fallback}”` : parts.name;
  return source.startsWith("![") ? "Picture" : source.replace(/^\{[{%#][-+]?\s*|\s*[-+]?[}%#]\}$/g, "");
}

export function chipFor(source) {
  const label = labelOf(source);
  const shown = label.length > 48 ? `${[...label].slice(0, 47).join("")}…` : label;
  const width = Math.ceil(ruler.measureText(shown).width) + 12;
  const words = Object.assign(document.createElement("span"), { textContent: shown }).innerHTML.replaceAll("&nbsp;", " ");
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="20" viewBox="0 0 ${width} 20">
    <text x="6" y="14.5" font-family="Arial, sans-serif" font-size="13" font-weight="600" fill="#174a96">${words}</text></svg>`;
  const chip = Object.assign(new Image(), { alt: label, src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  chip.dataset.chip = source;
  return chip;
}
