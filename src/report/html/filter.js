const form = document.getElementById("filter");
if (form) {
  const words = document.getElementById("words");
  const findings = [...document.querySelectorAll("article")];
  const filter = () => {
    const severities = [...form.querySelectorAll(":checked")].map((box) => box.value);
    const wanted = words.value.toLowerCase().split(/\s+/);
    for (const finding of findings) {
      const text = `${finding.textContent} ${finding.dataset.nodes}`.toLowerCase();
      finding.hidden = !(severities.includes(finding.dataset.severity) && wanted.every((word) => text.includes(word)));
    }
    const shown = findings.filter((finding) => !finding.hidden).length;
    document.getElementById("shown").value = `${shown} of ${findings.length} shown`;
  };
  form.oninput = filter;
  // report.html#node07 opens on that node's findings, and so does a click on its tray.
  words.value = decodeURIComponent(location.hash.slice(1));
  document.getElementById("racks")?.addEventListener("click", ({ target }) => {
    if (!target.matches(".tray")) return;
    words.value = target.textContent;
    filter();
    form.scrollIntoView();
  });
  filter();
}
