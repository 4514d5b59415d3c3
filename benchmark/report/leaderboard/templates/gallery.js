const MILLISECONDS_PER_DAY = 86400000;
const PRINT_SIZE = { width: 680, height: 250 };
const SCREEN_HEIGHT = 360;
const MAX_EXPLICIT_TICKS = 12;
const galleries = new WeakMap();

function decodeArray({ days, numbers }) {
  if (days === undefined) return numbers ? numbers.split(" ").map(Number) : [];
  let day = 0;
  return days.map((gap) => new Date((day += gap) * MILLISECONDS_PER_DAY).toISOString().slice(0, 10));
}

function toPlotlyTrace(trace, chart, arrays) {
  const { color } = trace;
  const style = {
    line: { mode: "lines", line: { color, width: 1.5 } },
    dashed_line: { mode: "lines", line: { color, width: 1.2, dash: "dot" } },
    marked_line: { mode: "lines+markers", line: { color, width: 1.5 } },
    error_bars: { mode: "lines+markers", line: { color, width: 1.5 }, marker: { symbol: "line-ns-open", size: 6 } },
    markers: { mode: "markers", marker: { color, size: 8 } },
    area: { mode: "none", fill: "toself", fillcolor: `${color}26`, hoverinfo: "skip" },
    bars: { type: "bar", orientation: "h", width: 0.24, marker: { color } },
  }[trace.kind];
  return {
    x: decodeArray(arrays[trace.x]),
    y: decodeArray(arrays[trace.y]),
    name: plain(trace.name),
    hovertext: trace.labels.map(plain),
    hoverinfo: (chart.categories.length ? "x" : "x+y") + (trace.labels.length ? "+text" : "+name"),
    legendgroup: color,
    visible: !trace.is_hidden,
    ...style,
  };
}

/** Lines of up to `width` characters. Only a word longer than that is split, preferably at a separator. */
function wrapLabel(label, width) {
  const line = new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S.{0,${width - 2}}[=._/]|\\S{1,${width}}`, "gu");
  return (label.match(line) ?? []).map(plain);
}

function getAxisLayout(title, isLog) {
  const scale = isLog && { type: "log", exponentformat: "none", minorloglabels: "complete" };
  return { title: { text: title.join("<br>"), standoff: 10 }, ...scale };
}

function getChartLayout(chart, traces, { width, height }) {
  const lines = [
    chart.vertical_line !== null && { x0: chart.vertical_line, x1: chart.vertical_line, yref: "paper", y0: 0, y1: 1 },
    chart.horizontal_line !== null && { y0: chart.horizontal_line, y1: chart.horizontal_line, xref: "paper", x0: 0, x1: 1 },
  ];
  const titleWidth = Math.floor(width / (chart.categories.length ? 16 : 9));
  const layout = {
    xaxis: getAxisLayout(wrapLabel(chart.x_title, titleWidth), chart.is_log_x),
    yaxis: getAxisLayout(wrapLabel(chart.y_title, 40), chart.is_log_y),
    shapes: lines.filter(Boolean).map((ends) => ({ type: "line", layer: "below", line: { color: MUTED, width: 1 }, ...ends })),
    showlegend: traces.some((trace) => trace.name),
    barmode: "overlay",
    height,
  };
  if (chart.traces[0].kind === "marked_line" && traces[0].x.length <= MAX_EXPLICIT_TICKS) {
    layout.xaxis.tickvals = traces.flatMap((trace) => trace.x);
  }
  if (chart.categories.length) {
    const labels = chart.categories.map((label) => wrapLabel(label, Math.max(Math.floor(width / 18), 24)));
    const ticktext = labels.map((label) => label.join("<br>"));
    const range = [labels.length - 0.5, -0.5];
    layout.yaxis = { tickvals: [...labels.keys()], ticktext, range, fixedrange: true, ticklabelstandoff: 8 };
    layout.height = 76 + labels.length * (10 + 16 * Math.max(...labels.map((label) => label.length)));
  }
  return layout;
}

/** A board's charts: a tab for each kind, and a menu of series where a kind has several. */
class Gallery {
  static get(figure) {
    if (!galleries.has(figure)) galleries.set(figure, new Gallery(figure));
    return galleries.get(figure);
  }

  constructor(figure) {
    const { charts, arrays } = JSON.parse(figure.dataset.charts);
    this.figure = figure;
    this.arrays = arrays;
    this.chartsByTitle = Map.groupBy(charts, (chart) => chart.title);
    this.title = charts[0].title;
    // The menu and these maps hold the reader's selections while other charts are shown.
    this.visibilityByTitle = new Map([...this.chartsByTitle.keys()].map((title) => [title, new Map()]));
    const options = charts.filter((chart) => chart.series).map((chart) => new Option(chart.series));
    this.menu = createElement("select", { ariaLabel: "Series", hidden: true, onchange: () => this.show() }, ...options);
    this.tabs = [...this.chartsByTitle.keys()].map((title) => createElement("button", { onclick: () => this.show(title) }, title));
    figure.querySelector(".tabs").append(...this.tabs, this.menu);
  }

  show(title = this.title) {
    this.title = title;
    for (const tab of this.tabs) tab.ariaPressed = tab.textContent === title;
    this.menu.hidden = this.chartsByTitle.get(title).length === 1;
    const element = this.figure.querySelector(".chart");
    Plotly.purge(element);
    this.figure.querySelector("figcaption").textContent = this.getChart(title).caption;
    this.drawChart(element, title);
  }

  /** Add figures at the paper's width, with the reader's selections, for the print style sheet. */
  addPrintFigures(includeAll) {
    const container = createElement("div", { className: "print-figures" });
    this.figure.after(container);
    for (const title of includeAll ? this.chartsByTitle.keys() : [this.title]) {
      const element = createElement("div", { className: "chart" });
      const caption = createElement("figcaption", {}, createElement("b", {}, `${title}. `), this.getChart(title).caption);
      container.append(createElement("figure", {}, caption, element));
      this.drawChart(element, title, PRINT_SIZE);
    }
  }

  getChart(title) {
    const charts = this.chartsByTitle.get(title);
    return charts[charts.length > 1 ? this.menu.selectedIndex : 0];
  }

  drawChart(element, title, fixedSize) {
    const chart = this.getChart(title);
    const traces = chart.traces.map((trace) => toPlotlyTrace(trace, chart, this.arrays));
    const layout = getChartLayout(chart, traces, fixedSize ?? { width: element.clientWidth, height: SCREEN_HEIGHT });
    Object.assign(element, { role: "img", ariaLabel: `${title}. ${chart.caption}` });
    element.style.height = `${layout.height}px`;
    draw(element, traces, { ...layout, ...(fixedSize && { width: fixedSize.width }) }, this.visibilityByTitle.get(title));
  }
}
