// Searches, filters and sorts the ads embedded in the page. Data reaches the page only as text nodes.
"use strict";
(() => {
  const STEP = 10;
  const CHOICES = 8;
  const ROUTE = "#ads?";
  const { fields, values, rows, advertisers, unlisted, studyAds, findings, ages, genders, library } = JSON.parse(
    document.getElementById("ad-data").textContent,
  );
  const ads = rows.map((row) => Object.fromEntries(fields.map((field, place) => [field, values[row[place]]])));
  // An advertiser's key is its page id, or its name where a file gave no id.
  const NAMED = "name:";
  const held = new Map();
  for (const ad of ads) {
    ad.key = ad.page ?? (ad.name === null ? null : NAMED + ad.name);
    held.set(ad.key, (held.get(ad.key) ?? 0) + 1);
  }
  const hasPlatforms = ads.some((ad) => ad.platform !== ads[0].platform);
  const byId = (id) => document.getElementById(id);
  const form = byId("ad-filters");
  const controls = Object.fromEntries([...form.elements].map((control) => [control.name, control]));
  const [list, status, more, scope] = ["ad-list", "ad-status", "ad-more", "ad-scope"].map(byId);
  let chosen = {};
  let matches = [];

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  const figure = (count) => count.toLocaleString("en");
  const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
  const address = (selection) => ROUTE + new URLSearchParams(Object.entries(selection).filter(([, value]) => value));
  const linkTo = (advertiser, name) => make("a", { href: address({ advertiser }) }, make("bdi", {}, name));

  function remembered(work) {
    const answers = new Map();
    return (value) => answers.get(value) ?? answers.set(value, work(value)).get(value);
  }

  // Only marks that writers often leave out are dropped. Those of Hindi, Thai or Japanese, or of й, make other words.
  const ACCENTS = /(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}])\p{M}+|(?<=\u0435)\u0308/gu;
  const PLAIN = { ł: "l", ø: "o", đ: "d", ħ: "h", ı: "i", æ: "ae", œ: "oe" };
  const lowered = (text) => text.replace(/[™\u200b]/g, " ").replace(/[\p{Cf}\p{Variation_Selector}\u0640]/gu, "")
    .normalize("NFKD").toLowerCase().replaceAll("ς", "σ").replaceAll("ß", "ss").replaceAll("i\u0307", "i");
  const folded = (text) => lowered(text).replace(ACCENTS, "").replace(/[łøđħıæœ]/g, (letter) => PLAIN[letter]);

  // Where a script sets no space after a word, each letter counts as one, and so a word is sought as a phrase.
  const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
    .map((script) => `\\p{sc=${script}}`).join("") + "ー";
  const WORD = new RegExp(
    `[${UNSPACED}]\\p{M}*|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])+|[\\p{Sc}\\p{Extended_Pictographic}%+]`, "gu");
  const QUOTES = '"“”„«»「」';
  const TERM = new RegExp(`[${QUOTES}]([^${QUOTES}]*)[${QUOTES}]?|[^\\s${QUOTES}]+`, "g");
  const CUT = /… \[cut here;[^\]]*\]$/;

  // Text becomes its words with a space on each side, so that finding " a b " finds whole words in that order.
  const [withAccents, withoutAccents] = [lowered, folded].map((simplified) => {
    const words = (text) => (simplified(text).normalize("NFC").match(WORD) ?? []).join(" ");
    return { words, ofField: remembered((text) => ` ${words(text.replace(CUT, ""))} `) };
  });

  function searchFor(query, { words, ofField }) {
    const terms = [...query.matchAll(TERM)].map(([whole, phrase]) => (phrase ?? whole).trim()).filter(words)
      .map((term) => `${term.startsWith("*") ? "" : " "}${words(term)}${term.endsWith("*") ? "" : " "}`);
    return (ad) => terms.every((term) => [ad.text, ad.title, ad.name, ad.funder, ad.site, ad.subclasses, ad.id, ad.page]
      .some((text) => text && ofField(text).includes(term)));
  }

  const namesOf = remembered(([, name, others]) => [name, ...others].map(withoutAccents.ofField).join(""));
  function advertisersNamed(typed) {
    const parts = withoutAccents.words(typed).split(" ").filter(Boolean);
    const isNamed = parts.length
      ? (row) => parts.every((part) => namesOf(row).includes(part)) : (row) => row[1].includes(typed);
    return typed ? advertisers.filter((row) => row[0] === typed || isNamed(row)) : advertisers;
  }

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
    const name = ad.name ?? (ad.page ? `Page ${ad.page}` : "Unknown advertiser");
    const advertiser = ad.key ? linkTo(ad.key, name) : name;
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
    const isSearch = controls.search.value || controls.label.value || controls.only.value;
    status.textContent = (matches.length
      ? `${counted(matches.length, "ad")}${more.hidden ? "" : `, the first ${list.children.length} shown`}.`
      : "No ad on this page matches.") +
      (isSearch && studyAds > ads.length ? ` The page holds ${figure(ads.length)} of ${counted(studyAds, "ad")}.` : "");
  }

  // A reader may paste these into any shell, so a value from the data is either a plain word or written in hex.
  const isPlain = (value) => /^\w[\w:.-]*$/.test(value);
  const hex = (text) => [...new TextEncoder().encode(text)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const equals = (column, value) => `${column} = ${isPlain(value) ? `'${value}'` : `decode(unhex('${hex(value)}'))`}`;
  const adsWhere = (condition) => `adaudit sql --format csv "select ad_id, page_name, text from ads where ${condition}"`;

  function commandFor([key, , , total]) {
    if (key.startsWith(NAMED)) return adsWhere(`page_id is null and ${equals("page_name", key.slice(NAMED.length))}`);
    return isPlain(key) ? `adaudit dossier ${key} --ads ${total}` : adsWhere(equals("page_id", key));
  }

  function holding(subject, here, total, command) {
    const lack = here ? ` This page holds ${figure(here)} of its ${counted(total, "ad")}.`
      : ` This page holds ${total === 1 ? "none of its ads. The study has one" : `none of its ${figure(total)} ads`}.`;
    return [
      make("p", {}, ...subject, ".", here < total && lack),
      make("p", { className: "small" }, here < total ? "To get them all, run " : "To save them, run ", make("code", {}, command)),
    ];
  }

  function aboutFinding(id) {
    if (!Object.hasOwn(findings, id)) return [make("p", {}, "This report does not list the finding that the link names.")];
    const command = adsWhere(`ad_id in (select unnest(ad_ids) from findings where ${equals("finding_id", id)})`);
    return holding(["The ads behind ", make("b", {}, `finding ${id}`)], findings[id].rows.length, findings[id].ads, command);
  }

  function aboutAdvertisers(found) {
    const here = found.reduce((sum, [key]) => sum + (held.get(key) ?? 0), 0);
    const total = found.reduce((sum, row) => sum + row[3], 0);
    const rest = unlisted > 0 && make("p", { className: "small" }, `This page leaves out ${counted(unlisted, "advertiser")}. `,
      make("code", {}, "adaudit dossier NAME"), " finds any of them.");
    if (found.length === 1) {
      return holding(["The ads of ", make("b", {}, make("bdi", {}, found[0][1]))], here, total, commandFor(found[0]));
    }
    if (!found.length) return [make("p", {}, `No advertiser ${unlisted ? "listed here" : "in this study"} matches.`), rest];
    return [make("p", {}, `${counted(found.length, "advertiser")} match.`,
      here < total && ` This page holds ${figure(here)} of their ${counted(total, "ad")}. Choose one to get the rest.`), rest];
  }

  function offer(found) {
    const links = found.slice(0, CHOICES).map(([key, name, , total]) =>
      make("span", {}, linkTo(key, name), ` (${counted(total, "ad")})`));
    byId("ad-choices").replaceChildren(...links, found.length > CHOICES ? `and ${figure(found.length - CHOICES)} more` : "");
    byId("ad-choices").hidden = !found.length;
  }

  function showFindingsOn(key) {
    const own = [...document.querySelectorAll(".finding[data-page]")].filter((item) => item.dataset.page === key);
    const sentences = own.map((item) => make("li", { className: "finding" },
      ...[...item.querySelectorAll(":scope > p")].map((line) => line.cloneNode(true))));
    byId("ad-findings").replaceChildren(make("ol", { className: "findings" }, ...sentences));
  }

  function update() {
    const { advertiser, finding } = chosen;
    const [search, name] = [controls.search.value.trim(), advertiser ? "" : controls.name.value.trim()];
    const found = advertiser ? advertisers.filter(([key]) => key === advertiser) : name ? advertisersNamed(name) : null;
    const keys = found && new Set([advertiser, ...found.map(([key]) => key)].filter(Boolean));
    const cited = finding && new Set(Object.hasOwn(findings, finding) ? findings[finding].rows : []);
    const isSought = searchFor(search, controls.accents.checked ? withAccents : withoutAccents);
    const kept = ads.filter((ad, row) =>
      (!cited || cited.has(row)) &&
      (!keys || keys.has(ad.key)) &&
      (!controls.label.value || ad.label === controls.label.value) &&
      ONLY[controls.only.value](ad) &&
      isSought(ad));
    matches = sorted(kept, ...ORDERS[controls.order.value]);
    list.replaceChildren();
    showMore();

    const about = [...(finding ? aboutFinding(finding) : []), ...(found ? aboutAdvertisers(found) : [])];
    scope.replaceChildren(...about.filter(Boolean));
    scope.hidden = !about.length;
    // Someone who seeks a name among the ads' words must not conclude that the study lacks that advertiser.
    const absent = search && !found ? advertisersNamed(search).filter(([key]) => !held.has(key)) : [];
    offer(found?.length > 1 ? found : absent);
    if (absent.length) byId("ad-choices").prepend("In the study, with no ad on this page:");
    showFindingsOn(found?.length === 1 ? found[0][0] : null);

    const [label, only, order] = ["label", "only", "order"].map((control) => controls[control].value);
    const link = address({ finding, advertiser, name, search, accents: controls.accents.checked && 1, label, only, order });
    byId("ad-link").href = link;
    byId("ad-all").hidden = link === ROUTE;
    return link;
  }

  // Any other fragment belongs to the rest of the page, and leaves the selection as it is.
  function follow() {
    if (!location.hash.startsWith(ROUTE)) return;
    const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(ROUTE.length)));
    chosen = { advertiser: asked.advertiser, finding: asked.finding };
    for (const [name, control] of Object.entries(controls)) {
      if (control.type === "checkbox") control.checked = asked[name] === "1";
      else control.value = asked[name] ?? "";
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    if (chosen.advertiser) controls.name.value = advertisers.find(([key]) => key === chosen.advertiser)?.[1] ?? "";
    update();
    for (let fold = form; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    // After the page's other listeners, one of which may reveal this section.
    requestAnimationFrame(() => {
      byId("ad-browser").focus({ preventScroll: true });
      byId("ad-browser").scrollIntoView();
    });
  }

  function listAdvertisers() {
    const table = byId("advertisers");
    if (!table) return;
    const [search, count, further] = ["advertiser-search", "advertiser-status", "advertiser-more"].map(byId);
    const headers = [...table.tHead.rows[0].cells];
    let order = null;
    const draw = (most = Number(table.dataset.rows)) => {
      let kept = advertisersNamed(search.value.trim());
      if (order) kept = sorted(kept, (row) => (order.column ? row[order.column + 2] : namesOf(row)), order.direction);
      table.tBodies[0].replaceChildren(...kept.slice(0, most).map(([key, name, others, ...numbers]) => {
        const also = others.flatMap((other, place) => [place ? ", “" : " also “", make("bdi", {}, other), "”"]);
        const here = held.get(key) ?? 0;
        const lack = here < numbers[0] && ` (${here ? counted(here, "ad") : "no ad"} on this page)`;
        return make("tr", {}, make("th", { scope: "row" }, linkTo(key, name), make("small", {}, ...also, lack)),
          ...numbers.map((number) => make("td", {}, figure(number))));
      }));
      further.hidden = kept.length <= most;
      count.textContent = `${counted(kept.length, "advertiser")}${further.hidden ? "" : `, the first ${most} shown`}.`;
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
    search.addEventListener("input", () => draw());
    further.addEventListener("click", () => draw(table.tBodies[0].rows.length + 5 * STEP));
    draw();
  }

  form.addEventListener("input", (event) => {
    if (event.target === controls.name) chosen.advertiser = null;
    const link = update();
    try {
      history.replaceState(history.state, "", link);
    } catch {} // A mail program's preview may forbid it. The link beside the count still holds the selection.
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  window.addEventListener("hashchange", follow);
  // A link to the address that is already shown raises no event.
  document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && follow());
  for (const element of document.querySelectorAll("[data-scripted]")) element.hidden = false;
  listAdvertisers();
  update();
  follow();
})();
