async function copyText(node) {
  try {
    await navigator.clipboard.writeText(node.textContent);
    return true;
  } catch {
    // Plain HTTP has no clipboard API. If this fails too, the text is at least selected.
    getSelection().selectAllChildren(node);
    return document.execCommand("copy");
  }
}

function addCopyButton(cell) {
  const code = cell.querySelector("code");
  const copy = button("Copy", async () => {
    const outcome = (await copyText(code)) ? "Copied" : "Press Ctrl+C";
    const labels = [copy, document.getElementById("announcement")];
    for (const label of labels) label.textContent = outcome;
    setTimeout(() => {
      copy.textContent = "Copy";
      labels[1].textContent = "";
    }, 2000);
  });
  copy.ariaLabel = `Copy command: ${code.textContent}`;
  cell.prepend(copy);
}
