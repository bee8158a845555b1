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
  if (target.type !== "range" || !/^(Arrow|Page|Home|End)/.test(key)) return;
  clearTimeout(resting);
  resting = setTimeout(() => target.dispatchEvent(new PointerEvent("pointerup", { bubbles: true })), 350);
});

// Its number box releases it on losing the focus. Let Enter do so, and not a Tab that only passes through.
// A number beyond its range is refused with a message, and the slider goes back to where it was, not to its end.
{
  const BOX = "[data-testid=number-input]";
  let was, edited;

  function refuse(box) {
    const name = box.ariaLabel.replace("number input for ", ""), fault = box.value ? `cannot be ${box.value}` : "is empty";
    const textContent = `“${name}” ${fault}. Give a number from ${box.min} up to ${box.max}.`;
    box.value = was;
    box.dispatchEvent(new Event("input", { bubbles: true }));
    box.closest(".wrap").append(Object.assign(document.createElement("p"), { className: "refused", role: "alert", textContent }));
  }

  document.addEventListener("focusin", ({ target }) => {
    if (target.matches(BOX)) [was, edited] = [target.value, false];
  });
  document.addEventListener("input", () => {
    edited = true;
    document.querySelector(".refused")?.remove();
  }, true);
  document.addEventListener("pointerdown", () => document.querySelector(".refused")?.remove(), true);
  document.addEventListener("keyup", ({ key, target }) => {
    if (!target.matches(BOX) || key !== "Enter") return;
    edited = true;
    target.blur();
    target.focus();
  });
  document.addEventListener("blur", (event) => {
    const box = event.target;
    if (!box.matches?.(BOX)) return;
    const refused = box.validity.rangeOverflow || box.validity.rangeUnderflow || !box.value;
    if (refused || !edited) event.stopPropagation();
    if (refused) refuse(box);
  }, true);
}

// A double click does a thing once.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button.primary, button.secondary, button.action, .entries button")) event.stopPropagation();
}, true);

// Copies the secret beside it. The clipboard's newer interface is missing where a team's server has no TLS.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.closest(".notice").querySelector(".secret"));
  if (document.execCommand("copy")) target.textContent = "Copied";
});

// A time, in the browser's own zone. The element's text is the same time in UTC.
customElements.define("local-time", class extends HTMLElement {
  static observedAttributes = ["datetime"];
  attributeChangedCallback(_, __, time) {
    const whole = { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
    const parts = { date: { dateStyle: "medium" }, time: { timeStyle: "medium" } }[this.dataset.only] ?? whole;
    (this.shadowRoot ?? this.attachShadow({ mode: "open" })).textContent = new Date(time).toLocaleString([], parts);
  }
});

// The questions behind a figure take the focus, and give it back when they are closed, as by Escape.
let opener;
const closer = () => document.querySelector(".drawer [data-action=close]");
document.addEventListener("animationstart", ({ target }) => {
  if (target.matches(".drawer")) closer().focus();
});
document.addEventListener("click", ({ target }) => {
  if (target === closer()) opener?.focus({ preventScroll: true });
  else if (!target.closest(".drawer")) opener = target.closest("[data-action=figure]") ?? opener;
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") closer()?.click();
});

// A run appears at the top of the next column, which may be out of sight of the button that starts it.
document.addEventListener("click", ({ target }) => {
  const runs = target.closest("button.start")?.closest(".launch").nextElementSibling;
  const top = runs?.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) runs.scrollIntoView();
});

// A citation's mark opens its passage, with the quote highlighted.
document.addEventListener("click", ({ target }) => {
  const mark = target.closest(".cite");
  if (!mark) return;
  let around = mark;
  while (around && !around.querySelector(".numbered")) around = around.parentElement;
  const passage = around?.querySelectorAll(".numbered .passage")[mark.dataset.passage];
  if (!passage) return;
  for (const old of around.querySelectorAll(".opened")) old.classList.remove("opened");
  const { start, end } = mark.dataset;
  const quote = [...passage.querySelectorAll("[data-at]")].filter(({ dataset }) => +dataset.at >= start && +dataset.at < end);
  for (const part of [mark, passage, ...quote]) part.classList.add("opened");
  (quote[0] ?? passage).scrollIntoView({ block: "nearest", behavior: "smooth" });
});
