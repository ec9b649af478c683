// Sends forms and htmx requests so that a failure leaves the page, and what was typed, as it is.

const { clearErrorToasts, confirmed, showDialog, toast } = Regulars;

const UNREACHABLE = "Regulars can’t be reached. What you typed is still here; try again in a moment.";
const csrf = document.querySelector("meta[name=csrf-token]");

/** Like `fetch`, with the CSRF token. A failure is shown to the person and resolves to null. */
async function send(url, options = {}) {
  const headers = { "X-CSRFToken": csrf.content, "X-Requested-With": "fetch", ...options.headers };
  try {
    const response = await fetch(url, { method: "POST", ...options, headers });
    const header = (name) => response.headers.get(name);
    if (!isFailure(response.status, header)) return response;
    showFailure(response.status, header, await response.text());
  } catch {
    toast(UNREACHABLE, "error");
  }
  return null;
}

/** A 409 or 422 with markup is a form that shows its own errors. */
function isFailure(status, header) {
  return status >= 400 && !([409, 422].includes(status) && header("Content-Type")?.startsWith("text/html"));
}

function showFailure(status, header, text) {
  if (header("X-CSRFToken")) {
    csrf.content = header("X-CSRFToken");
    for (const field of document.getElementsByName("csrf_token")) field.value = csrf.content;
  }
  if (status === 401 && document.getElementById("sign-in-dialog")) askToSignIn();
  else toast(header("Content-Type")?.startsWith("text/plain") ? text : UNREACHABLE, "error");
}

function askToSignIn() {
  if (document.getElementById("sign-in-again")) return;
  const dialog = showDialog("sign-in-dialog");
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!(await send(event.target.action, { body: new FormData(event.target) }))) return;
    dialog.close();
    toast("You’re signed in again. Repeat your last step to finish it.");
  });
}

async function submit(form, button) {
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (question && !(await confirmed(question, button))) return;
  clearErrorToasts();
  form.setAttribute("aria-busy", "true");
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const fields = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await send(url, { body });
  const destination = response?.headers.get("HX-Redirect");
  if (destination) return visit(new URL(destination, location.href));
  form.removeAttribute("aria-busy");
  if (response && response.status !== 204) showPage(await response.text());
}

function visit(url) {
  const samePage = url.pathname === location.pathname && url.search === location.search;
  if (!samePage) return location.assign(url);
  // Going to the same address with a fragment would only scroll.
  history.replaceState(history.state, "", url);
  if (url.hash) location.reload();
  else location.replace(url);
}

/** Shows the answer to a form in place, so that reloading never sends the form again. */
function showPage(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const main = page.getElementById("main");
  if (!main) return;
  document.title = page.title;
  const passwords = [...document.querySelectorAll("#main [type=password][id]")];
  document.getElementById("main").replaceWith(main);
  // The server never sends a password back.
  for (const { id, value } of passwords) Object.assign(document.getElementById(id) ?? {}, { value });
  htmx.process(main);
  htmx.trigger(main, "htmx:load", { elt: main });
  for (const flash of page.querySelectorAll("#toasts .toast")) {
    toast(flash.querySelector("p").textContent, flash.matches(".tone-danger") ? "error" : "success");
  }
  const problem = main.querySelector("[aria-invalid=true], [data-form-error]");
  problem?.closest("dialog:not([open])")?.showModal();
  (problem ?? main).focus();
}

// On the window, so that every other listener has had the chance to take the form.
window.addEventListener("submit", (event) => {
  const form = event.target;
  const method = event.submitter?.getAttribute("formmethod") ?? form.getAttribute("method");
  if (event.defaultPrevented || method?.toLowerCase() !== "post" || "native" in form.dataset) return;
  event.preventDefault();
  if (!form.hasAttribute("aria-busy")) submit(form, event.submitter);
});

// A page that Back restores from memory would show old data and a form that is still busy.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrf.content;
  if (detail.verb !== "get") clearErrorToasts();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { xhr } = detail;
  const header = (name) => xhr.getResponseHeader(name);
  if (xhr.status < 400) return;
  detail.isError = isFailure(xhr.status, header);
  detail.shouldSwap = !detail.isError;
  if (detail.isError) showFailure(xhr.status, header, xhr.responseText);
});

for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, () => toast(UNREACHABLE, "error"));
}

document.addEventListener("htmx:confirm", async (event) => {
  const { question, elt, issueRequest, triggeringEvent } = event.detail;
  if (!question) return;
  event.preventDefault();
  if (await confirmed(question, triggeringEvent?.submitter ?? elt)) issueRequest(true);
});

Regulars.send = send;
