// Keeps the settings over a reload. The key is kept only for as long as its tab.
export function rememberSettings(form) {
  for (const control of form.elements) {
    const property = control.type === "checkbox" ? "checked" : "value";
    const name = `myna.${control.name}`;
    try {
      const storage = control.type === "password" ? sessionStorage : localStorage;
      control[property] = JSON.parse(storage.getItem(name)) ?? control[property];
      control.oninput = () => storage.setItem(name, JSON.stringify(control[property]));
    } catch {
      // A browser may forbid storage; the page works without it.
    }
  }
}
