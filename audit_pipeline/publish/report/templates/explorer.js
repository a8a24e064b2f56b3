// Searches, filters and sorts the ads embedded in the page. Data reaches the page only as text nodes.
"use strict";
(() => {
  const STEP = 10;
  const { fields, values, rows, advertisers, findings, ages, genders, library } = JSON.parse(
    document.getElementById("ad-data").textContent,
  );
  const ads = rows.map((row) => Object.fromEntries(fields.map((field, place) => [field, values[row[place]]])));
  const hasPlatforms = ads.some((ad) => ad.platform !== ads[0].platform);
  const form = document.getElementById("ad-filters");
  const controls = form.elements;
  const [list, status, more, scope] = ["ad-list", "ad-status", "ad-more", "ad-scope"].map((id) =>
    document.getElementById(id),
  );
  let chosen = {};
  let matches = [];

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const searchable = (ad) =>
    (ad.words ??= folded([ad.id, ad.page, ad.name, ad.funder, ad.site, ad.title, ad.text, ad.subclasses].join(" ")));
  const women = (ad) => (ad.women ? parseFloat(ad.women.replace(/[<>]/, "")) : null);

  const ORDERS = {
    "": [() => 0, 1],
    largest: [(ad) => ad.size, -1],
    women: [women, -1],
    "fewest-women": [women, 1],
    newest: [(ad) => ad.started, -1],
    oldest: [(ad) => ad.started, 1],
    advertiser: [(ad) => ad.name && folded(ad.name), 1],
  };
  const ONLY = {
    "": () => true,
    finding: (ad) => ad.cited,
    reviewed: (ad) => ad.reviewed,
    unreviewed: (ad) => !ad.reviewed,
  };

  function sorted(items, key, direction) {
    const keyed = items.map((item) => [key(item), item]);
    keyed.sort(([a], [b]) => (a === null) - (b === null) || direction * ((a > b) - (a < b)));
    return keyed.map(([, item]) => item);
  }

  function audienceBar(ad) {
    if (!ad.women) return make("p", { className: "small" }, "No audience is given for this ad.");
    const bar = make("div", { className: "split", ariaHidden: "true" });
    for (const [gender, share] of [["female", ad.women], ["male", ad.men], ["unknown", ad.unknown]]) {
      bar.appendChild(make("i", { className: gender })).style.width = share.replace(/[<>]/, "");
    }
    const words = make("p", { className: "small" }, make("b", { className: "female" }, `Women ${ad.women}`), " · ",
      make("b", { className: "male" }, `men ${ad.men}`), ` · unknown ${ad.unknown}`);
    return make("div", {}, bar, words);
  }

  function audienceTable(ad) {
    const cells = new Map(ad.cells.split(" ").map((cell) => cell.split(":").map(Number)));
    const shown = (thousandths) => {
      if (thousandths === undefined) return "0%";
      if (thousandths === 1000 && cells.size > 1) return ">99.9%";
      return thousandths ? `${(thousandths / 10).toFixed(1)}%` : "<0.1%";
    };
    const body = ages.map((age, band) => {
      const shares = genders.map((_, gender) => cells.get(band * genders.length + gender));
      if (shares.every((share) => share === undefined)) return null;
      return make("tr", {}, make("th", { scope: "row" }, age), ...shares.map((share) => make("td", {}, shown(share))));
    });
    const head = make("tr", {}, ...["Age", ...genders].map((name) => make("th", { scope: "col" }, name)));
    return make("table", {}, make("thead", {}, head), make("tbody", {}, ...body));
  }

  function evidence(ad) {
    const facts = [
      ["Targeting", ad.targeting ?? "Not disclosed"],
      ["Places", ad.places],
      ["Ruled out", ad.excluded],
      ["Paid for by", ad.funder],
      ["Site", ad.site],
      ["Why this label", ad.reason],
      ["Platform", ad.platform],
      ["Ad id", ad.id],
      ["Source", `Record ${ad.position} of the file with SHA-256 ${ad.source}`],
    ].filter(([, value]) => value);
    const terms = facts.flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, make("bdi", {}, value))]);
    return make("div", { className: "evidence" }, make("dl", {}, ...terms), ad.cells && audienceTable(ad));
  }

  function card(ad) {
    const name = make("bdi", {}, ad.name ?? (ad.page ? `Page ${ad.page}` : "Unknown advertiser"));
    const advertiser = ad.page ? make("a", { href: "#ad-browser" }, name) : name;
    if (ad.page) advertiser.dataset.advertiser = ad.page;
    const details = make("details", {}, make("summary", {}, "Targeting, audience, label and source"));
    details.addEventListener("toggle", () => details.append(evidence(ad)), { once: true });
    const link = ad.public && make("a", { href: library + encodeURIComponent(ad.id), target: "_blank", rel: "noreferrer" },
      "See it in Meta’s Ad Library");
    const item = make("li", { className: "ad" },
      make("div", {},
        make("h4", {}, advertiser),
        make("p", { className: "small" }, [ad.label, ad.subclasses].filter(Boolean).join(": "),
          hasPlatforms ? `, on ${ad.platform} ` : " ",
          make("span", { className: ad.reviewed ? "tag good" : "tag" }, ad.state)),
        make("p", { className: "copy", dir: "auto" }, ad.text ?? (ad.title ? "" : "No text.")),
        ad.title && make("p", { className: "copy title", dir: "auto" }, ad.title)),
      make("div", {}, audienceBar(ad), make("p", { className: "small" }, ad.extent),
        make("p", { className: "small" }, ad.dates), link && make("p", { className: "small" }, link)),
      details);
    item.dataset.ad = ad.id;
    return item;
  }

  function showMore() {
    const shown = list.children.length;
    list.append(...matches.slice(shown, shown + STEP).map(card));
    more.hidden = list.children.length === matches.length;
    status.textContent = matches.length
      ? `${counted(matches.length, "ad")}${more.hidden ? "" : `, the first ${list.children.length} shown`}.`
      : "No ad on this page matches.";
  }

  function update() {
    const words = folded(controls.search.value).split(/\s+/).filter(Boolean);
    const cited = chosen.finding && new Set(findings[chosen.finding].rows);
    const kept = ads.filter((ad, row) =>
      (!cited || cited.has(row)) &&
      (!chosen.advertiser || ad.page === chosen.advertiser) &&
      (!controls.label.value || ad.label === controls.label.value) &&
      ONLY[controls.only.value](ad) &&
      words.every((word) => searchable(ad).includes(word)));
    matches = sorted(kept, ...ORDERS[controls.order.value]);
    list.replaceChildren();
    showMore();
  }

  function choose(choice) {
    chosen = choice;
    form.reset();
    update();
    const { advertiser, finding } = chosen;
    scope.hidden = !advertiser && !finding;
    const own = [...document.querySelectorAll(".finding[data-page]")].filter((item) => item.dataset.page === advertiser);
    const sentences = own.map((item) => make("li", { className: "finding" },
      ...[...item.querySelectorAll(":scope > p")].map((line) => line.cloneNode(true))));
    document.getElementById("ad-findings").replaceChildren(make("ol", { className: "findings" }, ...sentences));
    if (scope.hidden) return;
    const [, name, , total = matches.length] = advertisers.find(([page]) => page === advertiser) ?? [];
    const all = finding ? findings[finding].ads : total;
    const subject = finding ? `finding ${finding}` : (name ?? matches[0]?.name ?? `page ${advertiser}`);
    scope.firstElementChild.replaceChildren(
      finding ? "The ads behind " : "The ads of ", make("b", {}, make("bdi", {}, subject)), ".",
      all > matches.length ? ` ${matches.length.toLocaleString("en")} of ${counted(all, "ad")} fit on this page.` : "",
      // The id comes from the data, and the reader may paste this line into a shell.
      /^\w[\w:.-]*$/.test(advertiser ?? "") ? make("span", { className: "small" }, " For a dossier: ", make("code", {}, `adaudit dossier ${advertiser}`)) : "");
  }

  function listAdvertisers() {
    const table = document.getElementById("advertisers");
    if (!table) return;
    const [search, count] = ["advertiser-search", "advertiser-status"].map((id) => document.getElementById(id));
    const headers = [...table.tHead.rows[0].cells];
    let order = null;
    const draw = () => {
      const wanted = folded(search.value.trim());
      let kept = advertisers.filter(([page, name, others]) => folded([page, name, ...others].join(" ")).includes(wanted));
      if (order) kept = sorted(kept, (row) => (order.column ? row[order.column + 2] : folded(row[1])), order.direction);
      table.tBodies[0].replaceChildren(...kept.slice(0, table.dataset.rows).map(([page, name, others, ...numbers]) => {
        const link = make("a", { href: "#ad-browser" }, make("bdi", {}, name));
        link.dataset.advertiser = page;
        const also = others.flatMap((other, place) => [place ? ", “" : " also “", make("bdi", {}, other), "”"]);
        return make("tr", {}, make("th", { scope: "row" }, link, make("small", {}, ...also)),
          ...numbers.map((number) => make("td", {}, number.toLocaleString("en"))));
      }));
      const shown = table.tBodies[0].rows.length;
      count.textContent = `${counted(kept.length, "advertiser")}${shown < kept.length ? `, the first ${shown} shown` : ""}.`;
    };
    headers.forEach((header, column) => {
      const button = make("button", { type: "button" }, header.textContent);
      button.addEventListener("click", () => {
        order = { column, direction: order?.column === column ? -order.direction : column ? -1 : 1 };
        for (const other of headers) other.removeAttribute("aria-sort");
        header.setAttribute("aria-sort", order.direction > 0 ? "ascending" : "descending");
        draw();
      });
      header.replaceChildren(button);
    });
    search.addEventListener("input", draw);
    draw();
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  scope.lastElementChild.addEventListener("click", () => choose({}));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-advertiser], a[data-finding]");
    if (link) choose({ ...link.dataset });
  });
  for (const element of document.querySelectorAll("[data-scripted]")) element.hidden = false;
  listAdvertisers();
  update();
})();
