"use strict";

const INK = "#1c2430";
const MUTED = "#5f6b7a";
const PALETTE = ["#1f5fa8", "#d9772b", "#2a9470", "#a8479a", "#b39a1c", "#4fa7d1", "#b3362c", "#6b5bb5"];
const visibilityByChart = new WeakMap();

/** Escape text for a chart, in which plotly would interpret tags and entities. */
function plain(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function unescapeText(text) {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Draw plotly traces in the page's style, with a legend of buttons before `element`.
 *
 * `visibility` maps a legend entry's name to the reader's choice. It persists over redraws.
 */
function draw(element, traces, layout = {}, visibility = visibilityByChart.get(element) ?? new Map()) {
  visibilityByChart.set(element, visibility);
  const entries = traces.filter((trace) => trace.name && trace.showlegend !== false);
  const isVisible = (trace) => {
    const entry = entries.find((e) => e.legendgroup && e.legendgroup === trace.legendgroup) ?? trace;
    return visibility.get(entry.name) ?? (entry.visible ?? true) === true;
  };
  const plot = () => {
    const data = traces.map((trace) => ({ ...trace, visible: isVisible(trace) }));
    const config = { responsive: !layout.width, displayModeBar: false };
    return Plotly.react(element, data, { template: { layout: getTheme() }, ...layout, showlegend: false }, config);
  };
  const buttons = entries.toSorted((a, b) => (a.legendrank ?? 1000) - (b.legendrank ?? 1000)).map((entry) => {
    const button = createElement("button", { ariaPressed: isVisible(entry) }, createSwatch(entry), unescapeText(entry.name));
    button.onclick = () => {
      visibility.set(entry.name, !isVisible(entry));
      button.ariaPressed = isVisible(entry);
      plot();
    };
    return button;
  });
  if (element.previousElementSibling?.matches(".chart-legend")) element.previousElementSibling.remove();
  if (layout.showlegend ?? entries.length > 1) {
    element.before(createElement("div", { className: "chart-legend", role: "group", ariaLabel: "Legend" }, ...buttons));
  }
  return plot();
}

function createSwatch({ type, mode, fillcolor, line, marker }) {
  const shape = fillcolor || type === "bar" ? "area" : mode === "markers" ? "marker" : line?.dash ? "dashed" : "line";
  const swatch = createElement("span", { className: `swatch ${shape}` });
  swatch.style.color = fillcolor ?? line?.color ?? marker?.color ?? MUTED;
  return swatch;
}

function getTheme() {
  const axis = { gridcolor: "#eceef2", linecolor: "#c9ced6", zeroline: false, automargin: true };
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED },
    colorway: PALETTE,
    margin: { l: 8, r: 12, t: 12, b: 8 },
    hoverlabel: { namelength: -1 },
    // On a touch screen, dragging must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, showgrid: false, showline: true },
    yaxis: axis,
  };
}
