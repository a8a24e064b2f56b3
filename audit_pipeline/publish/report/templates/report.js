// Shows one page of the report at a time, for the country that the reader chose. Without this, all pages are shown.
"use strict";
(() => {
  const EVERYWHERE = "all";
  const views = [...document.querySelectorAll(".view")];
  const [country, chooser, nothing] = ["country", "chooser", "nothing-here"].map((id) => document.getElementById(id));
  const choicesOf = (element) => element.dataset.in.split(" ");

  function show() {
    const chosen = country?.value ?? EVERYWHERE;
    for (const element of document.querySelectorAll("[data-in]")) element.hidden = !choicesOf(element).includes(chosen);
    const open = views.filter((view) => !view.hidden);
    const parts = open.flatMap((view) => [...view.querySelectorAll("header, section")]);
    const first = parts.find((part) => !part.closest("[hidden]"));
    for (const part of parts) part.classList.toggle("first", part === first);
    nothing.hidden = Boolean(first);
    if (chooser) chooser.hidden = !open.some((view) => view.querySelector("[data-in]"));
  }

  function follow() {
    // What follows a question mark is the ad browser's selection.
    const [id, selection] = location.hash.slice(1).split("?");
    const target = document.getElementById(id);
    const view = id === "everything" ? null : (target?.closest(".view") ?? views[0]);
    for (const other of views) other.hidden = view !== null && other !== view;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view?.id}` ? "page" : null;
    const scope = target?.closest("[data-in]");
    if (country && scope && !choicesOf(scope).includes(country.value)) {
      country.value = choicesOf(scope).includes(EVERYWHERE) ? EVERYWHERE : choicesOf(scope)[0];
    }
    show();
    if (selection !== undefined) return;
    if (history.state?.scrolled !== undefined) scrollTo(0, history.state.scrolled);
    else if (target && target !== view && !target.classList.contains("first")) target.scrollIntoView();
    else scrollTo(0, 0);
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    try {
      // The browser cannot go back to a place on a page that is hidden by then.
      history.replaceState(link.hash === location.hash ? null : { scrolled: scrollY }, "");
    } catch {} // A mail program's preview may forbid it.
  });
  if (matchMedia("screen and (max-width: 50rem)").matches) {
    for (const fold of document.querySelectorAll("[data-folded-on-phones]")) fold.open = false;
  }
  country?.addEventListener("change", show);
  window.addEventListener("hashchange", follow);
  follow();
})();
