const BAND_COLORS = { "95%": "#e3ecf6", "80%": "#c3d6ec", "50%": "#9dbcdf" };
const PRINT_SIZE = { width: 680, height: 240 }; // as in the print styles
const MIN_TICK_SPACING = 80; // pixels
const TICK_STRIDES = [1, 2, 3, 4, 6, 12, 24, 60, 120, 240, 600, 1200];

/** The traces of one series: its ranges, widest first, then its past and its forecast. */
function buildFanTraces(fan) {
  const firstIndex = fan.dates.length - fan.forecast.length;
  const forecastDates = fan.dates.slice(firstIndex);
  const digits = { minimumFractionDigits: fan.decimals, maximumFractionDigits: fan.decimals };
  const formatPrice = (value) => value.toLocaleString("en-US", digits);
  const [, low, high] = fan.bands.find(([name]) => name === "80%");
  const bands = fan.bands.map(([name, lower, upper], index) => ({
    name: `${name} range`,
    x: [...forecastDates, ...forecastDates.toReversed()],
    y: [...upper, ...lower.toReversed()],
    mode: "none",
    fill: "toself",
    fillcolor: BAND_COLORS[name],
    hoverinfo: "skip",
    legendrank: 10 - index,
  }));
  const past = {
    name: fan.name,
    x: fan.dates.slice(0, fan.past.length),
    y: fan.past,
    text: fan.past.map((value, i) => `${fan.labels[i]}<br><b>${formatPrice(value)}</b>`),
    line: { color: INK, width: 1.8 },
    legendrank: 1,
  };
  const forecast = {
    name: "Forecast",
    x: forecastDates,
    y: fan.forecast,
    text: fan.forecast.map((value, i) => {
      const range = `<br>80% range ${formatPrice(low[i])} to ${formatPrice(high[i])}`;
      return `${fan.labels[firstIndex + i]}<br><b>${formatPrice(value)}</b>${firstIndex + i < fan.past.length ? "" : range}`;
    }),
    line: { color: PALETTE[0], width: 2.2, dash: "5px,3px" },
    legendrank: 2,
  };
  const scenarios = fan.scenarios.map(([name, values], index) => ({
    name: `If ${plain(name)}`,
    x: forecastDates,
    y: values,
    text: values.map((value) => `If ${plain(name)}: <b>${formatPrice(value)}</b>`),
    line: { color: PALETTE[1 + (index % 4)], width: 2, dash: "dot" }, // as in budget.css
    legendrank: 3,
  }));
  const lines = [...scenarios, forecast, past].map((trace) => ({ ...trace, mode: "lines", hoverinfo: "text" }));
  if (!fan.latest) return [...bands, ...lines];
  const [date, value] = fan.latest;
  const marker = { color: INK, size: 7 };
  const latest = { name: "Latest price", x: [date], y: [value], mode: "markers", marker, hoverinfo: "skip" };
  return [...bands, ...lines, latest];
}

/** A dotted line at each requested threshold, unless it lies far outside the chart's values. */
function buildThresholdLines(fan) {
  const values = [...fan.past, ...fan.bands[0][1], ...fan.bands[0][2]];
  const [minimum, maximum] = [Math.min(...values), Math.max(...values)];
  return fan.thresholds
    .filter((threshold) => threshold > 2 * minimum - maximum && threshold < 2 * maximum - minimum)
    .map((threshold) => ({
      type: "line",
      xref: "paper",
      x0: 0,
      x1: 1,
      y0: threshold,
      y1: threshold,
      line: { color: PALETTE[1], width: 1.2, dash: "dot" },
      label: { text: threshold.toLocaleString("en-US"), textposition: "start", font: { color: PALETTE[1] } },
    }));
}

/** Ticks on the points themselves, counted from the first forecast, with the periods' labels. */
function buildPeriodTicks(fan, width) {
  const stride = TICK_STRIDES.find((each) => (width * each) / fan.dates.length >= MIN_TICK_SPACING);
  const isTick = (_, index) => (index - fan.past.length) % stride === 0;
  return { tickvals: fan.dates.filter(isTick), ticktext: fan.labels.filter(isTick), ticks: "outside" };
}

function drawFanCharts(fans) {
  const charts = document.querySelectorAll(".chart");
  const drawAll = (size) =>
    fans.forEach((fan, index) =>
      draw(charts[index], buildFanTraces(fan), {
        ...size,
        hovermode: "x",
        hoverlabel: { bgcolor: "#fff", font: { color: INK } },
        shapes: buildThresholdLines(fan),
        xaxis: {
          type: "date",
          showspikes: false,
          range: [fan.dates[0], fan.dates.at(-1)],
          ...(fan.hasPeriodTicks && buildPeriodTicks(fan, size.width ?? charts[index].clientWidth)),
        },
        yaxis: { tickformat: ",~r", ticklabelstandoff: 6, nticks: 8 },
      }),
    );
  drawAll({});
  // A page is laid out for paper without a resize event, so the charts are redrawn.
  addEventListener("beforeprint", () => drawAll(PRINT_SIZE));
  addEventListener("afterprint", () => drawAll({ autosize: true }));
}
