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

// The second click of a double click would replace the page that shows a new key.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form button")) event.preventDefault();
});
