// Signing in, the two views, and the clock. Nothing runs until every file has been read.

const REFRESH_MS = 1000;

/** @param {"monitor" | "editor"} shown */
function showView(shown) {
  for (const view of ["monitor", "editor"]) {
    byId(view).hidden = view !== shown;
    byId(`show-${view}`).setAttribute("aria-pressed", String(view === shown));
  }
  if (shown === "editor") byId("script").focus();
  steerTails();
}

/** @param {boolean} isSignedIn */
function showFrame(isSignedIn) {
  byId("sign-in").hidden = isSignedIn;
  byId("views").hidden = byId("workspace").hidden = !isSignedIn;
  if (!isSignedIn) byId("token").focus();
}

function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

async function keepRefreshing() {
  const hadSubject = Boolean(monitor.name);
  try {
    if (!document.hidden) await refreshMonitor();
    setText(byId("connection"), "");
  } catch (thrown) {
    if (thrown instanceof Refusal && thrown.code === 401) return signOut();
    setText(byId("connection"), `Not live: ${faultOf(thrown).message}`);
  }
  setTimeout(keepRefreshing, monitor.name && !hadSubject ? REFRESH_MS / 10 : REFRESH_MS);
}

/** @param {Event} event */
async function signIn(event) {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token", HTMLInputElement).value.trim());
  try {
    await fetchStatus("");
  } catch (thrown) {
    sessionStorage.removeItem(TOKEN_KEY);
    return byId("sign-in-outcome").replaceChildren(refusalElement({ message: faultOf(thrown).message }));
  }
  byId("token", HTMLInputElement).value = "";
  showFrame(true);
  keepRefreshing();
}

function start() {
  const hasToken = sessionStorage.getItem(TOKEN_KEY) !== null;
  byId("sign-in").onsubmit = signIn;
  byId("sign-out").onclick = signOut;
  byId("show-monitor").onclick = () => showView("monitor");
  byId("show-editor").onclick = () => showView("editor");
  byId("toggle-rows").onclick = toggleRows;
  document.addEventListener("visibilitychange", steerTails);
  setUpEditor();
  showFrame(hasToken);
  if (hasToken) keepRefreshing();
}

document.addEventListener("DOMContentLoaded", start);
