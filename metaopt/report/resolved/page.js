let pinned = null;
let highlighted = [];

function highlight(mention) {
  for (const each of highlighted) each.classList.remove("same-chain", "same-entity");
  highlighted = [];
  for (const [kind, name] of [["chain", "same-chain"], ["key", "same-entity"]]) {
    const number = mention?.dataset[kind];
    if (!number) continue;
    for (const each of mention.closest("article").querySelectorAll(`[data-${kind}="${number}"]`)) {
      each.classList.add(name);
      highlighted.push(each);
    }
  }
}

const mentionAt = (event) => event.target.closest("article .mention");
document.addEventListener("mouseover", (event) => highlight(pinned ?? mentionAt(event)));
document.addEventListener("click", (event) => {
  pinned = pinned === mentionAt(event) ? null : mentionAt(event);
  highlight(mentionAt(event));
});
