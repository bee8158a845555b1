// Gradio uploads a file under its bare, cleaned name. These are the names as the user has them, folders included.
for (const kind of ["change", "drop"]) {
  document.addEventListener(kind, (event) => {
    const files = (event.dataTransfer ?? event.target).files;
    if (files?.length) window.csksChosenNames = [...files].map((file) => file.webkitRelativePath || file.name);
  }, true);
}

// A Gradio slider is "released" only by a pointer. Let the arrow keys release it too, once they rest.
let resting;
document.addEventListener("keyup", ({ key, target }) => {
  if (target.type === "number" && key === "Enter") target.blur();
  if (target.type !== "range" || !/^(Arrow|Page|Home|End)/.test(key)) return;
  clearTimeout(resting);
  resting = setTimeout(() => target.dispatchEvent(new PointerEvent("pointerup", { bubbles: true })), 350);
});

// Escape closes the questions behind a figure.
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".drawer [data-action=close]")?.click();
});
