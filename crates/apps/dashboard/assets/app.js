// Every page works without this. It adds progress, zooming by drag and key, and a fleet that stays current.

const REFRESH_MILLISECONDS = 10_000;
const DRAG_PIXELS_MIN = 6;

/** @param {boolean} busy */
function showProgress(busy) {
  document.getElementById("progress")?.toggleAttribute("hidden", !busy);
  document.getElementById("main")?.setAttribute("aria-busy", String(busy));
}

/** @param {string} address */
function go(address) {
  showProgress(true);
  location.assign(address);
}

/** @param {HTMLElement} chart */
function makeZoomable(chart) {
  const selection = /** @type {HTMLElement} */ (chart.querySelector("#selection"));
  const [from, to, left, right] = ["from", "to", "left", "right"].map((name) => Number(chart.dataset[name]));
  /** @param {number} x */
  const timeAt = (x) => {
    const share = (x / chart.clientWidth - left) / (right - left);
    return new Date(from + (to - from) * Math.min(1, Math.max(0, share))).toISOString();
  };
  /** @type {number | undefined} */
  let start;
  /** @param {PointerEvent} event */
  const dragged = (event) => {
    const x = event.clientX - chart.getBoundingClientRect().left;
    return [Math.min(start ?? x, x), Math.max(start ?? x, x)];
  };
  chart.addEventListener("pointerdown", (event) => {
    start = event.clientX - chart.getBoundingClientRect().left;
    chart.setPointerCapture(event.pointerId);
  });
  chart.addEventListener("pointermove", (event) => {
    const [low, high] = dragged(event);
    selection.hidden = start === undefined;
    Object.assign(selection.style, { left: `${low}px`, width: `${high - low}px` });
  });
  for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
    chart.addEventListener(ending, (event) => {
      const [low, high] = dragged(event);
      [start, selection.hidden] = [undefined, true];
      if (ending === "pointerup" && high - low >= DRAG_PIXELS_MIN && timeAt(low) < timeAt(high)) {
        const address = new URL(location.href);
        address.searchParams.set("from", timeAt(low));
        address.searchParams.set("to", timeAt(high));
        go(address.href);
      }
    });
  }
  chart.addEventListener("keydown", (event) => {
    const link = [...document.querySelectorAll("a")].find((link) => link.dataset.key === event.key);
    if (link && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      sessionStorage.setItem("steering", "yes");
      go(link.href);
    }
  });
  // The next key should steer the next page's chart too.
  if (sessionStorage.getItem("steering")) {
    sessionStorage.removeItem("steering");
    chart.focus();
  }
}

/** @param {HTMLElement} live */
async function keepCurrent(live) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
    if (document.hidden || live.contains(document.activeElement)) continue;
    const page = await fetch(location.href).then((reply) => reply.text(), () => "");
    const fresh = new DOMParser().parseFromString(page, "text/html").querySelector("#live, .error");
    const stopped = Object.assign(document.createElement("p"), { className: "error", textContent: "The dashboard has stopped." });
    live.replaceChildren(...(fresh?.id === "live" ? fresh.children : [fresh ?? stopped]));
  }
}

addEventListener("pageshow", () => showProgress(false));
addEventListener("submit", () => showProgress(true));
addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("nav a, main a:not([download])");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) showProgress(true);
});
addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.dataset.follows?.split(" ").includes(target.name)) target.form.requestSubmit();
});
const [chart, live] = ["chart", "live"].map((id) => document.getElementById(id));
if (chart) makeZoomable(chart);
if (live) keepCurrent(live);
