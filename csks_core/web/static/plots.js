// A plot is saved as it is shown, with its title and legend, in a file that needs none of the page's styles.
{
  const STYLES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity", "font-size", "font-weight"];
  const MARGIN = 12, LINE = 18, PNG_SCALE = 4;

  function standalone(figure) {
    const shown = figure.querySelector("svg"), svg = shown.cloneNode(true), copies = svg.querySelectorAll("*");
    shown.querySelectorAll("*").forEach((part, index) => {
      const style = getComputedStyle(part), copy = copies[index];
      for (const name of copy.getAttributeNames()) if (/^(class|data-)/.test(name)) copy.removeAttribute(name);
      for (const name of STYLES) copy.setAttribute(name, style.getPropertyValue(name));
    });
    const add = (name, attributes, text = "") => {
      const part = svg.appendChild(document.createElementNS(svg.namespaceURI, name));
      for (const [key, value] of Object.entries(attributes)) part.setAttribute(key, value);
      return Object.assign(part, { textContent: text });
    };
    const { color, fontFamily } = getComputedStyle(figure), { width, height } = shown.viewBox.baseVal;
    const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `11px ${fontFamily}` });
    add("text", { x: 0, y: -8, fill: color, "font-size": 13, "font-weight": 600 }, shown.getAttribute("aria-label"));

    let x = 0, y = height + LINE / 2;
    for (const key of figure.closest("[data-legend]")?.querySelectorAll(".key") ?? []) {
      const needed = 26 + ruler.measureText(key.textContent).width;
      if (x && x + needed > width) (x = 0), (y += LINE);
      add("circle", { cx: x + 4, cy: y - 4, r: 4, fill: getComputedStyle(key, "::before").backgroundColor });
      add("text", { x: x + 12, y, fill: color, "font-size": 11 }, key.textContent);
      x += needed;
    }
    const box = { x: -MARGIN, y: -MARGIN - LINE, width: width + 2 * MARGIN, height: y + LINE + 2 * MARGIN };
    svg.prepend(add("rect", { ...box, fill: getComputedStyle(figure).backgroundColor }));
    const frame = { viewBox: Object.values(box).join(" "), width: box.width, height: box.height, "font-family": fontFamily };
    for (const [key, value] of Object.entries(frame)) svg.setAttribute(key, value);
    return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  }

  async function asPng(svg) {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
    await image.decode();
    const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.convertToBlob();
  }

  document.addEventListener("click", async ({ target }) => {
    const kind = target.dataset?.save, figure = target.closest?.("figure");
    if (!kind) return;
    const svg = standalone(figure), title = figure.querySelector("svg").getAttribute("aria-label");
    const href = URL.createObjectURL(kind === "png" ? await asPng(svg) : svg);
    Object.assign(document.createElement("a"), { href, download: `${title}.${kind}` }).click();
  });
}
