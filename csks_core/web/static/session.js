// What a user has typed, and the tab that they are on, by way of widgets/drafts.py.
window.csksDrafts = {
  kept: null, // Nothing is saved until what was saved before is back on the page.

  restore(names, account) {
    const stored = JSON.parse(sessionStorage.getItem("csks"));
    const { values, tab } = (this.kept = stored?.account === account ? stored : { account, values: {} });
    this.write();
    // An admin's tabs are drawn a moment after the greeting that shows them.
    if (tab) setTimeout(() => [...document.querySelectorAll(TAB_BUTTONS)].find((one) => one.textContent === tab)?.click(), 100);
    return names.map((name) => (name in values ? { __type__: "update", value: values[name] } : { __type__: "update" }));
  },

  save(names, values) {
    this.write({ values: Object.fromEntries(names.map((name, index) => [name, values[index]])) });
  },

  write(changes) {
    if (!this.kept) return;
    sessionStorage.removeItem("csks"); // If the new one is over the browser's quota, no older one may come back.
    sessionStorage.setItem("csks", JSON.stringify(Object.assign(this.kept, changes)));
  },
};

const TAB_BUTTONS = "[role=tab], .overflow-dropdown button";
addEventListener("pagehide", () => {
  const tab = document.querySelector("[role=tab][aria-selected=true], .overflow-dropdown .selected")?.textContent;
  csksDrafts.write({ tab });
});

// Signing out leaves nothing in the browser, in any of its tabs.
{
  const otherTabs = new BroadcastChannel("csks");
  const forget = () => ((csksDrafts.kept = null), sessionStorage.clear());
  otherTabs.onmessage = () => (forget(), document.body.remove(), setTimeout(() => location.replace("/sign-in?after=signing-out"), 500));
  document.addEventListener("submit", ({ target }) => {
    if (target.closest(".masthead")) forget(), otherTabs.postMessage("signed out");
  });
}

// Every call that the page makes is a fetch. One that is refused for lack of a sign-in never returns to Gradio,
// which would show the refusal as a JSON error.
const plainFetch = window.fetch;
window.fetch = async (...request) => {
  const response = await plainFetch(...request);
  if (response.status !== 401) return response;
  location.replace("/sign-in?after=ended");
  return new Promise(() => {});
};
