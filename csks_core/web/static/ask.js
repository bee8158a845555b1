// What the Ask tab does in the browser alone, so that it never lags behind the user's typing.
{
  const set = (props) => ({ __type__: "update", ...props });
  const hint = (text) => `<p class="hint" role="status">${text}</p>`;

  window.csksAsk = {
    // The rule is that of `Conversation.answered`.
    actsOn(typed, held) {
      const conversation = JSON.parse(held || "{}");
      if (!conversation.reply) return "";
      return typed.trim() && typed !== conversation.typed
        ? hint("The dial now sets α for your new question. Press Ask to send it.")
        : hint("Move the dial to answer the question below again, with only α changed.");
    },

    // Typing a question takes the dial back from a sample.
    ownDial: (own) => (own ? ["", ...JSON.parse(own)] : [set(), set(), set()]),

    followProfile(defaults, followed) {
      const before = JSON.parse(followed), now = csksDrafts.kept && defaults ? JSON.parse(defaults) : before;
      return [JSON.stringify(now), ...now.map((value, index) => set(value === before[index] ? {} : { value }))];
    },

    labels(origin, collection, sources, where, grounded, held) {
      const documents = collection && collection !== "default" ? `“${collection}”` : "my documents";
      const read = origin === "pasted" ? "pasted text" : documents + (sources?.length || where?.length ? ", filtered" : "");
      const [next, shown] = [grounded, JSON.parse(held || "{}").reply?.question.grounded ?? grounded].map((on) => (on ? "on" : "off"));
      const grounding = next === shown ? next : `${shown} for this answer, ${next} for the next`;
      return [set({ label: `Read from: ${read}` }), set({ label: `Grounding: ${grounding}` })];
    },
  };

  // The server searches and reads ahead for a question that is being typed: after each whole word, and at a pause.
  let resting;
  document.addEventListener("input", ({ target }) => {
    const box = target.closest("#question, #follow-up");
    if (!box) return;
    clearTimeout(resting);
    const midWord = /[\p{L}\p{N}]$/u.test(target.value);
    resting = setTimeout(() => document.getElementById(`${box.id}-rested`).click(), midWord ? 500 : 30);
  });

  // A refused follow-up may have been typed a screen below its message.
  document.addEventListener("animationstart", ({ target }) => {
    if (target.matches("#problem .notice")) target.scrollIntoView({ block: "nearest" });
  });
}
