// Saves a chart as SVG or PNG. Most charts are laid out by the page, so a copy is traced into plain shapes and text.
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const [WIDE, NARROW, PNG_SCALE] = [1000, 520, 2];
  const ASCENT = 0.8; // The part of a line of Arial that lies above its baseline.
  const SIDES = ["Top", "Right", "Bottom", "Left"];
  const isClear = (colour) => colour === "rgba(0, 0, 0, 0)";

  function shape(name, attributes, text = "") {
    const element = document.createElementNS(SVG, name);
    for (const [key, value] of Object.entries(attributes)) {
      element.setAttribute(key, typeof value === "number" ? +value.toFixed(2) : value);
    }
    element.textContent = text.toWellFormed().replace(/[\0-\x1f\ufffe\uffff]/g, " "); // XML cannot hold these.
    return element;
  }

  function line(className, text) {
    return text ? [Object.assign(document.createElement("p"), { className, textContent: text })] : [];
  }

  // Everything that must stay with a chart once it has left the report.
  function sheetOf(chart) {
    const [sheet, copy] = [document.createElement("div"), chart.cloneNode(true)];
    for (const extra of copy.querySelectorAll("details, .save")) extra.remove();
    sheet.className = "sheet";
    sheet.style.width = `${chart.classList.contains("wide") ? WIDE : NARROW}px`;
    sheet.append(
      ...line("alarm", document.getElementById("failed-sample")?.textContent),
      ...line("synthetic", document.querySelector(".synthetic") && "Synthetic data"),
      ...line("subject", chart.dataset.subject),
      copy,
      ...line("note", chart.dataset.remark),
      ...line("note", `${chart.closest("[data-source]").dataset.source} Chart made with adaudit.`),
    );
    return sheet;
  }

  function* words(node, place) {
    const style = getComputedStyle(node.parentElement);
    const range = document.createRange();
    const lines = [];
    for (const word of node.data.matchAll(/[^\s-]+-?|-/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const box = place(range.getBoundingClientRect());
      const last = lines.at(-1);
      if (last && Math.abs(last.y - box.y) < 2) Object.assign(last, { x: Math.min(last.x, box.x), end: range.endOffset });
      else lines.push({ ...box, start: word.index, end: range.endOffset });
    }
    for (const { x, y, height, start, end } of lines) {
      const font = { "font-size": style.fontSize, "font-weight": style.fontWeight, fill: style.color };
      yield shape("text", { x, y: y + ASCENT * height, ...font }, node.data.slice(start, end).replace(/\s+/g, " "));
    }
  }

  function* box(element, place) {
    const style = getComputedStyle(element);
    const { x, y, width, height } = place(element.getBoundingClientRect());
    const widths = SIDES.map((side) => parseFloat(style[`border${side}Width`]));
    const fill = isClear(style.backgroundColor) ? "none" : style.backgroundColor;
    const edge = widths.every((other) => other && other === widths[0]) ? widths[0] : 0;
    const stroke = edge ? { stroke: style.borderTopColor, "stroke-width": edge } : {};
    if (element.classList.contains("diamond")) {
      const [across, down, radius] = [x + width / 2, y + height / 2, width / 2 - edge / 2];
      yield shape("path", { d: `M${across} ${down - radius}l${radius} ${radius}l${-radius} ${radius}l${-radius} ${-radius}z`, fill, ...stroke });
    } else if (fill !== "none" || edge) {
      const rx = Math.min(parseFloat(style.borderTopLeftRadius), width / 2);
      const inner = { x: x + edge / 2, y: y + edge / 2, width: Math.max(width - edge, 0), height: Math.max(height - edge, 0) };
      yield shape("rect", { ...inner, rx, fill, ...stroke });
    }
    if (edge) return;
    if (widths[2]) yield shape("rect", { x, y: y + height - widths[2], width, height: widths[2], fill: style.borderBottomColor });
    if (widths[3]) yield shape("rect", { x, y, width: widths[3], height, fill: style.borderLeftColor });
  }

  function* traced(node, place) {
    if (node instanceof Text) yield* words(node, place);
    else if (node instanceof SVGElement) {
      const drawn = node.cloneNode(true);
      for (const [key, value] of Object.entries(place(node.getBoundingClientRect()))) drawn.setAttribute(key, value);
      yield drawn;
    } else if (node instanceof Element) {
      yield* box(node, place);
      for (const child of node.childNodes) yield* traced(child, place);
    }
  }

  function drawing(chart, title) {
    const sheet = document.body.appendChild(sheetOf(chart));
    const { left, top, width, height } = sheet.getBoundingClientRect();
    const place = (box) => ({ x: box.left - left, y: box.top - top, width: box.width, height: box.height });
    const size = { width: Math.ceil(width), height: Math.ceil(height) };
    const font = getComputedStyle(sheet).fontFamily;
    const svg = shape("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": font, role: "img" });
    svg.append(shape("title", {}, title), shape("rect", { ...size, fill: "#fff" }), ...traced(sheet, place));
    sheet.remove();
    return new XMLSerializer().serializeToString(svg);
  }

  async function asPng(svg) {
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
    await image.decode();
    const size = { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height };
    const canvas = Object.assign(document.createElement("canvas"), size);
    canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
    return new Promise((done) => canvas.toBlob(done));
  }

  async function save(chart, format) {
    const title = [chart.dataset.subject, chart.querySelector("figcaption b").textContent].filter(Boolean).join(" – ");
    const svg = drawing(chart, title);
    const file = format === "svg" ? new Blob([svg], { type: "image/svg+xml" }) : await asPng(svg);
    const name = title.toLowerCase().replaceAll("’", "").match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 90);
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${name}.${format}` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  for (const chart of document.querySelectorAll("figure.chart")) {
    const buttons = ["svg", "png"].map((format) => {
      const name = format.toUpperCase();
      const labels = { textContent: name, ariaLabel: `Save this chart as ${name}`, title: `Save this chart as ${name}` };
      return Object.assign(document.createElement("button"), { type: "button", onclick: () => save(chart, format), ...labels });
    });
    const tools = Object.assign(document.createElement("span"), { className: "save" });
    tools.append("Save", ...buttons);
    chart.querySelector("figcaption").prepend(tools);
  }
})();
