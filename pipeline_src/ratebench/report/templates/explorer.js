// "Explore the curves": a plot of the data that explorer.py embeds.

const shown = (value) => (value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6)
  ? value.toLocaleString("en", { maximumSignificantDigits: 7 })
  : value.toExponential(3).replace(/\.?0*e\+?/, "e"));

// Each scale's way to the line on which it is drawn evenly, and back.
const LINEAR = { to: (value) => value, from: (value) => value }, LOG = { to: Math.log10, from: (value) => 10 ** value };

// The curve's value at each of the sorted `xs`: read from the straight line between two of its points, and null outside it.
function along(points, xs, across, up) {
  const known = [...points.keys()];
  let next = 0;
  return xs.map((x) => {
    while (known[next] < x) next++;
    if (points.has(x)) return points.get(x);
    if (next === 0 || next === known.length) return null;
    const [left, right] = [known[next - 1], known[next]], [low, high] = [left, right].map((at) => up.to(points.get(at)));
    return up.from(low + (high - low) * (across.to(x) - across.to(left)) / (across.to(right) - across.to(left)));
  });
}

// Limits around some values, with a share of their span to spare.
function around(values, scale, spare) {
  const low = scale.to(values.reduce((a, b) => Math.min(a, b))), high = scale.to(values.reduce((a, b) => Math.max(a, b)));
  const margin = low < high ? spare * (high - low) : 0.3;
  return [scale.from(low - margin), scale.from(high + margin)];
}

// The view that leaves out an overshoot: a rise to over 100 times a curve's first value.
function usefulView(curves, quantity, across, up) {
  const times = (value, factor) => (quantity.scale === "dB" ? value + 10 * Math.log10(factor) : value * factor);
  const all = curves.map((points) => [...points.values()]);
  const returning = all.filter((ys) => ys.at(-1) <= times(ys[0], 100));
  const top = Math.max(...(returning.length ? returning : all).map((ys) => {
    const peak = Math.max(...ys);
    return peak <= times(ys[0], 100) ? peak : Math.max(ys[0], times(ys.at(-1), 10));
  }));
  const kept = curves.flatMap((points) => [...points].slice([...points.values()].findLastIndex((y) => y > top) + 1));
  return {
    x: around(kept.map(([x]) => x), across, 0),
    y: around([...kept.map(([, y]) => y), ...(quantity.target ? [quantity.target] : [])], up, 0.04),
  };
}

// Round ticks for a log axis of any span: decades, or 1, 2 and 5 of each, or even steps.
function logTicks(_, __, low, high) {
  const within = (ticks) => ticks.map((tick) => +tick.toPrecision(12)).filter((tick) => tick >= low * (1 - 1e-9) && tick <= high * (1 + 1e-9));
  const first = Math.floor(Math.log10(low)), exponents = Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, at) => first + at);
  const stride = Math.ceil(exponents.length / 8), unit = 10 ** Math.floor(Math.log10((high - low) / 3));
  const step = unit * [5, 2, 1].find((each) => each === 1 || each * unit <= (high - low) / 3);
  return [
    exponents.filter((each) => each % stride === 0).map((each) => 10 ** each),
    exponents.flatMap((each) => [1, 2, 5].map((digit) => digit * 10 ** each)),
    Array.from({ length: 10 }, (_, at) => (Math.floor(low / step) + at) * step),
  ].map(within).find((ticks) => ticks.length >= 3) ?? [];
}

function explore(fold) {
  const spec = JSON.parse(fold.querySelector("script").textContent);
  const area = element("div", { className: "canvas", tabIndex: 0, role: "application", ariaLabel: "Curves. The arrow keys read their values." });
  const controls = element("div", { className: "controls" }), strategies = element("div", { className: "controls" });
  let plot, zoom, cursor;

  function choice(name, labels, onchange = reset) {
    const select = element("select", { name, onchange }, ...labels.map((text) => new Option(text, text)));
    controls.append(element("label", {}, `${name} `, select));
    return select;
  }
  function box(parent, label, onchange) {
    const input = element("input", { type: "checkbox", checked: true, onchange });
    parent.append(element("label", {}, input, label));
    return input;
  }
  const facets = spec.facets.map((name, at) => choice(name, [...new Set(spec.curves.map((curve) => curve.facets[at]))]));
  const vertical = choice("show", spec.y.map((each) => each.label));
  const horizontal = choice("against", spec.x.map((each) => each.label), chooseAxis);
  const isLog = box(controls, "on a log axis", reset), theory = box(controls, "theory, dashed", draw);
  const ticked = new Map([...new Set(spec.curves.map((curve) => curve.label))].map((label) => [label, box(strategies, label, draw)]));
  const help = "Point at the plot, or use ← → Home End, to read values; ≈ marks one between two checkpoints. "
    + "Drag, or press + and −, to zoom. Double-click, or press 0, to return. ";
  fold.append(controls, strategies, area, element("p", { className: "reading" }, help + spec.note));

  const scales = () => [isLog.checked ? LOG : LINEAR, spec.y[vertical.selectedIndex].scale === "log" ? LOG : LINEAR];
  function chooseAxis() {
    isLog.checked = spec.x[horizontal.selectedIndex].scale === "log";
    reset();
  }
  function reset() {
    zoom = cursor = undefined;
    draw();
  }

  function draw() {
    const x = spec.x[horizontal.selectedIndex], y = spec.y[vertical.selectedIndex], [across, up] = scales();
    theory.parentElement.hidden = !y.theory;
    const lines = spec.curves
      .filter((curve) => ticked.get(curve.label).checked && facets.every((select, at) => select.value === curve.facets[at]))
      .flatMap((curve) => (theory.checked && y.theory ? [y.column, y.theory] : [y.column]).map((column) => {
        const pairs = curve.values[x.column].map((at, row) => [at, curve.values[column][row]]);
        return { curve, isTheory: column !== y.column, points: new Map(pairs.filter((pair) => !pair.includes(null))) };
      }))
      .filter(({ points }) => points.size);
    const simulated = lines.filter((line) => !line.isTheory).map((line) => line.points);
    plot?.destroy();
    plot = area.plot = undefined;
    area.textContent = simulated.length ? "" : "Nothing to draw for this choice.";
    if (!simulated.length) return;

    const xs = [...new Set(lines.flatMap(({ points }) => [...points.keys()]))].sort((a, b) => a - b);
    const data = [xs, ...lines.map(({ points }) => along(points, xs, across, up))];
    const series = lines.map(({ curve, isTheory, points }) => ({
      label: curve.label + (isTheory ? ", theory" : ""), stroke: curve.colour, width: isTheory ? 1 : 2, dash: isTheory ? [6, 4] : [],
      points: { show: points.size === 1 },
      value: (_, value, __, row) => (value == null ? "–" : points.has(xs[row]) ? shown(value) : `≈ ${shown(+value.toPrecision(3))}`),
    }));
    if (y.target) {
      data.push(xs.map(() => y.target));
      series.push({ label: "target", stroke: "#8a9099", dash: [2, 3], points: { show: false }, value: () => shown(y.target) });
    }
    const view = zoom ?? usefulView(simulated, y, across, up);
    const scale = (kind, limits) => ({ time: false, distr: kind === LOG ? 3 : 1, range: () => limits });
    const axis = (kind, label, size) => ({
      label, size, grid: { stroke: "#e8eaee", width: 1 }, ticks: { show: false }, ...(kind === LOG && { splits: logTicks }),
      filter: (_, ticks) => ticks, values: (_, ticks) => ticks.map(shown),
    });
    plot = area.plot = new uPlot({
      width: area.clientWidth, height: 340, padding: [10, 30, 0, 0],
      scales: { x: scale(across, view.x), y: scale(up, view.y) },
      axes: [axis(across, x.label, 36), axis(up, y.label, 70)],
      series: [{ label: x.label, value: (_, value) => (value == null ? "–" : shown(value)) }, ...series],
      cursor: { drag: { x: true, y: true, uni: 30, dist: 8, setScale: false } },
      hooks: { setSelect: [zoomToSelection], ready: [() => cursor && point(cursor)] },
    }, data, area);
    area.querySelector(".u-legend").ariaLive = "polite";
  }

  function zoomToSelection({ select: { left, top, width, height } }) {
    if (!width || !height) return;
    zoom = { x: [left, left + width].map((at) => plot.posToVal(at, "x")), y: [top + height, top].map((at) => plot.posToVal(at, "y")) };
    setTimeout(draw);
  }

  // Scales the view about the keyboard's place, and fits its height to the values there.
  function zoomBy(factor) {
    const [across, up] = scales(), { min, max } = plot.scales.x;
    const centre = cursor ? across.to(cursor) : (across.to(min) + across.to(max)) / 2;
    const [xs, ...curves] = plot.data, [low, high] = [min, max].map((end) => across.from(centre + factor * (across.to(end) - centre)));
    const x = [Math.max(low, xs[0]), Math.min(high, xs.at(-1))];
    const ys = curves.slice(0, spec.y[vertical.selectedIndex].target ? -1 : undefined)
      .flatMap((values) => values.filter((value, row) => value !== null && xs[row] >= x[0] && xs[row] <= x[1]));
    if (ys.length < 2 || !(x[1] > x[0] * (1 + 1e-3))) return;
    zoom = { x, y: around(ys, up, 0.04) };
    draw();
  }

  function point(x) {
    const idx = plot.valToIdx(x);
    cursor = plot.data[0][idx];
    plot.setCursor({ left: plot.valToPos(cursor, "x"), top: 1 });
    plot.setLegend({ idx });
  }

  area.ondblclick = reset;
  area.onkeydown = (event) => {
    if (!plot || event.ctrlKey || event.metaKey || event.altKey) return;
    const xs = plot.data[0].filter((x) => x >= plot.scales.x.min * (1 - 1e-9) && x <= plot.scales.x.max * (1 + 1e-9));
    const move = (row) => xs.length && point(xs[Math.max(0, Math.min(row, xs.length - 1))]), row = xs.indexOf(cursor);
    const action = {
      ArrowLeft: () => move(row - 1), ArrowRight: () => move(row + 1), Home: () => move(0), End: () => move(Infinity),
      "+": () => zoomBy(0.5), "=": () => zoomBy(0.5), "-": () => zoomBy(2), 0: reset,
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  };
  chooseAxis();
  addEventListener("resize", () => area.clientWidth && plot?.setSize({ width: area.clientWidth, height: 340 }));
}

for (const fold of document.querySelectorAll(".explorer")) {
  fold.hidden = false;
  fold.addEventListener("toggle", () => explore(fold), { once: true });
}
