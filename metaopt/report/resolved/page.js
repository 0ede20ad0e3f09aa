let held = null;
let lit = [];

function light(mention) {
  for (const each of lit) each.classList.remove("same-chain", "same-entity");
  lit = [];
  for (const [kind, name] of [["chain", "same-chain"], ["key", "same-entity"]]) {
    const number = mention?.dataset[kind];
    if (!number) continue;
    for (const each of mention.closest("article").querySelectorAll(`[data-${kind}="${number}"]`)) {
      each.classList.add(name);
      lit.push(each);
    }
  }
}

const mentionAt = (event) => event.target.closest("article .mention");
document.addEventListener("mouseover", (event) => light(held ?? mentionAt(event)));
document.addEventListener("click", (event) => {
  held = held === mentionAt(event) ? null : mentionAt(event);
  light(mentionAt(event));
});
