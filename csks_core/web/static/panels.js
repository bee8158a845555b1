// A live panel is drawn when it comes into view, and when one of its topics changes while it is in view.
{
  const panels = new Set();
  let looking = false, again = false, server;

  async function look() {
    for (const panel of panels) if (!panel.place.isConnected) panels.delete(panel);
    if (document.hidden || !panels.size) return;
    if (looking) return void (again = true);
    looking = true;
    try {
      const reply = await fetch("/changes", { cache: "no-store", signal: AbortSignal.timeout(20_000) });
      const stamps = reply.ok ? await reply.json() : null;
      document.body.classList.toggle("disconnected", reply.status >= 502); // as a proxy says it
      // A new server knows nothing of this page, and another user must not see it. What was typed comes back after the reload.
      if (stamps && stamps.server !== (server ??= stamps.server)) return location.reload();
      for (const panel of stamps ? panels : []) {
        if (panel.drawn && panel.place.querySelector(".entries:hover")) continue; // Rows stay still under the pointer.
        const now = panel.place.offsetWidth ? panel.topics.map((topic) => stamps[topic]).join() : null;
        if (now !== null && now !== panel.drawn) panel.draw();
        panel.drawn = now;
      }
    } catch {
      document.body.classList.add("disconnected");
    }
    looking = false;
    if (again) (again = false), look();
  }

  window.csksWatch = (element, topics, draw) => {
    const panel = { place: element.closest(".block").parentElement, topics, draw, drawn: null };
    panels.add(panel);
    new ResizeObserver(() => {
      if (!panel.place.offsetWidth) panel.drawn = null;
      else if (panel.drawn === null) look();
    }).observe(panel.place);
  };
  setInterval(look, 1000);
  document.addEventListener("visibilitychange", look);
  // Gradio's stream ends when this page's handlers have, so what they changed shows at once.
  new PerformanceObserver((list) => {
    if (list.getEntries().some(({ name }) => name.includes("/queue/data"))) look();
  }).observe({ type: "resource" });
}

// Gradio's Enter takes the first name that contains the typed one. In a list of names it takes what was typed, until
// the arrow keys choose another. Losing the focus is what makes Gradio keep the text.
document.addEventListener("input", ({ target }) => {
  target.closest(".name-list")?.setAttribute("data-typing", "");
}, true);
document.addEventListener("keydown", (event) => {
  const list = event.target.closest?.(".name-list[data-typing]");
  if (!list || event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  list.removeAttribute("data-typing");
  if (event.key === "Enter") event.target.blur();
  if (event.key === "Enter" || list.querySelector("[role=option].active")) event.stopPropagation();
}, true);
document.addEventListener("focusout", ({ target }) => target.closest?.(".name-list")?.removeAttribute("data-typing"));

// Files that have reached the server are safe from a reload. Until they have, the browser asks before leaving.
{
  const send = window.fetch;
  let sending = 0;
  window.fetch = (address, ...rest) => {
    const reply = send(address, ...rest);
    if (!/\/gradio_api\/upload(\?|$)/.test(address)) return reply;
    sending += 1;
    return reply.finally(() => (sending -= 1));
  };
  addEventListener("beforeunload", (event) => sending && event.preventDefault());
}

// What these buttons show is in another column, which may be out of sight.
document.addEventListener("click", ({ target }) => {
  if (target.matches("#jobs [data-action=log]")) document.getElementById("log-column").scrollIntoView({ block: "nearest" });
  if (target.matches(":is(#targets, #pairs) :is([data-action=use], [data-action=check])")) {
    document.getElementById("switching").parentElement.firstElementChild.scrollIntoView({ block: "nearest" });
  }
});
