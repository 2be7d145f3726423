// Conveniences only: every page works without this file.

const exact = document.getElementById("exact");
if (exact) {
  exact.checked = sessionStorage.getItem("exact") === "true";
  exact.addEventListener("change", () => sessionStorage.setItem("exact", exact.checked));
}

// Browsers offer the clipboard only over HTTPS and on localhost.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

// A second press would replace the answer to the first, which may show a new key.
const SECOND_PRESS_MS = 10_000;
let lastSent = null;
addEventListener("pageshow", () => (lastSent = null));
addEventListener("submit", (event) => {
  if (!event.target.elements.form_id) return;
  const fields = new URLSearchParams(new FormData(event.target)).toString();
  if (lastSent?.fields === fields && event.timeStamp - lastSent.at < SECOND_PRESS_MS) {
    event.preventDefault();
  } else {
    lastSent = { fields, at: event.timeStamp };
  }
});

// Back to the answer to a form then opens the form's page, where browsers ask to send it again.
const answered = document.querySelector("[data-form-page]");
if (answered) history.replaceState(null, "", answered.dataset.formPage);

// A preview from the page cache would say that nothing is saved, which may no longer be so.
addEventListener("pageshow", (event) => {
  if (event.persisted && document.querySelector(".preview")) location.reload();
});

// The server never sees a link's fragment, but a redirect keeps that of the form's address.
const signIn = document.querySelector('form[action="/sign-in"]');
if (signIn) signIn.action += location.hash;

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}
