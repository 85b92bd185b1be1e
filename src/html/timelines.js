// Values under the pointer, and zoom. The page is complete without this; curve.c and scale.c
// draw the first view, and say what the numbers mean.
"use strict";
(() => {
  const WIDTH = 1000, HEIGHT = 100, TICKS = 2 ** 24, BARE_EDGE = 15, LEAST_DRAG_PX = 6;
  const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const section = document.getElementById("timelines");
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const make = (parent, tag, properties) =>
    parent.appendChild(Object.assign(document.createElement(tag), properties));

  // Times are shares of the axis, so that both sides of a comparison have one view.
  let view = [0, 1], drag = null, dragged = false, cursor = null, touching = false;

  function decode(text, quantum) {
    const numbers = [], points = [];
    let value = 0, weight = 1;
    for (const character of text) {
      const digit = DIGITS.indexOf(character);
      value += (digit & 31) * weight;
      weight *= 32;
      if (digit < 32) {
        numbers.push(value % 2 ? -(value - 1) / 2 : value / 2);
        [value, weight] = [0, 1];
      }
    }
    for (let i = 0, end = 0, length = 0, level = 0; i < numbers.length; i += 5) {
      const from = end + numbers[i];
      length += numbers[i + 1];
      level += numbers[i + 2];
      end = from + length;
      points.push({
        from: from / TICKS, to: end / TICKS, mean: level * quantum,
        min: (level - numbers[i + 3]) * quantum, max: (level + numbers[i + 4]) * quantum,
      });
    }
    return points;
  }

  // The points in view, with those merged that lie within one column.
  function columnsOf(points, count) {
    const width = (view[1] - view[0]) / count, columns = [];
    let last = null, end = 0;
    for (const point of points) {
      if (point.to < view[0] || point.from > view[1]) continue;
      const afterHole = !last || point.from - last.to > width / 2, known = point.to - point.from;
      if (afterHole || (point.from + point.to) / 2 >= end) {
        columns.push(last = { ...point, afterHole, known });
        end = (Math.floor(point.from / width) + 1) * width;
        continue;
      }
      last.known += known;
      if (known) last.mean += (point.mean - last.mean) * known / last.known;
      last.min = Math.min(last.min, point.min);
      last.max = Math.max(last.max, point.max);
      last.to = point.to;
    }
    return columns;
  }

  const across = at => (at - view[0]) / (view[1] - view[0]);
  const xOf = at => +clamp(across(at) * WIDTH, -5, WIDTH + 5).toFixed(1);

  function drawLine(line, top, count) {
    const yOf = value => +(HEIGHT * (1 - Math.min(value / top, 1))).toFixed(1);
    const paths = { area: "", band: "", mean: "" };
    line.columns = columnsOf(line.points, count);
    line.columns.forEach((column, i) => {
      const from = xOf(column.from), to = Math.max(xOf(column.to), from + 0.5), y = yOf(column.mean);
      const ends = line.columns[i + 1]?.afterHole ?? true;
      paths.mean += `${column.afterHole ? `M${from} ` : "V"}${y}H${to}`;
      paths.area += `${column.afterHole ? `M${from} ${HEIGHT}` : ""}V${y}H${to}${ends ? `V${HEIGHT}` : ""}`;
      if (yOf(column.min) - yOf(column.max) >= 2)
        paths.band += `M${from} ${yOf(column.max)}H${Math.max(to, from + WIDTH / count)}V${yOf(column.min)}H${from}`;
    });
    for (const [name, path] of Object.entries(paths))
      line.group.querySelector("." + name)?.setAttribute("d", path);
  }

  function groundOf(columns, end) {
    let x = 0, path = `M0 0H${WIDTH}V${HEIGHT}H0`;
    for (const { from, to } of [...columns, { from: end, to: end }]) {
      if (xOf(from) - x > (x && to > from ? 1 : BARE_EDGE)) path += `M${x} 0H${Math.min(xOf(from), WIDTH)}V${HEIGHT}H${x}`;
      x = xOf(to);
    }
    return path;
  }

  function decimalStep(least) {
    const unit = 10 ** Math.floor(Math.log10(least));
    return unit * ([1, 2, 5].find(step => step * unit >= least) ?? 10);
  }

  function tickStep(chart, least) {
    if (chart.untimed) return decimalStep(Math.max(least, 1));
    if (least < 1) return decimalStep(least);
    return STEPS_S.find(step => step >= least) ?? 86400 * decimalStep(Math.max(least / 86400, 1));
  }

  // `step` is the least difference, in seconds, that the text must show.
  function timeText(chart, seconds, step) {
    if (chart.untimed || !seconds) return String(Math.round(seconds));
    const digits = clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 9);
    if (chart.axis < 0.8) return `${+(seconds * 1000).toFixed(Math.max(digits - 3, 0))}ms`;
    let rest = +seconds.toFixed(digits);
    const parts = [];
    for (const [length, letter] of [[86400, "d"], [3600, "h"], [60, "m"]]) {
      if (rest >= length) parts.push(Math.floor(rest / length) + letter);
      rest %= length;
    }
    if (+rest.toFixed(digits) || !parts.length) parts.push(+rest.toFixed(digits) + "s");
    return parts.join(" ");
  }

  function stretchText(chart, from, to) {
    const [first, last] = [from, to].map(at => timeText(chart, at * chart.axis, (to - from) * chart.axis / 5));
    if (!chart.untimed) return `${first} to ${last}`;
    return last - first > 1 ? `samples ${+first + 1} to ${last}` : `sample ${last}`;
  }

  function drawChart(chart) {
    const [from, to] = view.map(at => at * chart.axis), ticks = [];
    const step = tickStep(chart, (to - from) / 8), zoom = 1 / (view[1] - view[0]);
    for (let i = Math.ceil(from / step); i * step <= to; i++) ticks.push(i * step);
    for (const axis of all(chart.element, ".axis")) {
      axis.replaceChildren();
      for (const at of ticks)
        make(axis, "span", { textContent: timeText(chart, at, step) }).style.left = `${100 * across(at / chart.axis)}%`;
    }
    for (const grid of all(chart.element, ".grid"))
      grid.setAttribute("d", ticks.map(at => `M${xOf(at / chart.axis)} 0V${HEIGHT}`).join(""));
    for (const shades of all(chart.element, ".shades"))
      shades.setAttribute("transform", `matrix(${zoom} 0 0 1 ${-view[0] * WIDTH * zoom} 0)`);
    const count = Math.max(chart.rows[0].svg.clientWidth / 2, 50);
    for (const row of chart.rows) {
      for (const line of row.lines) drawLine(line, row.top, count);
      row.svg.querySelector(".ground").setAttribute("d", groundOf(row.lines[0]?.columns ?? [], chart.end));
    }
  }

  function show(from, to) {
    const width = clamp(to - from, narrowest, 1), start = clamp((from + to - width) / 2, 0, 1 - width);
    view = [start, start + width];
    charts.forEach(drawChart);
    status.textContent = width < 1 ? `Showing ${stretchText(charts[0], ...view)}` : "Drag to zoom";
    const spent = { earlier: start <= 0, later: view[1] >= 1 - 1e-12, in: width <= narrowest, out: width >= 1, all: width >= 1 };
    for (const button of buttons) button.setAttribute("aria-disabled", spent[button.dataset.do]);
    hideTip();
  }

  function act(action, around = (view[0] + view[1]) / 2) {
    const [from, to] = view, width = to - from;
    const scaled = by => [around - (around - from) * by, around + (to - around) * by];
    show(...{
      all: [0, 1], in: scaled(0.5), out: scaled(2),
      earlier: [from - width / 2, to - width / 2], later: [from + width / 2, to + width / 2],
    }[action]);
  }

  function amount(value, unit) {
    if (unit === "MiB" && value >= 1024) [value, unit] = [value / 1024, "GiB"];
    const digits = unit === "GiB" || unit === "cores" ? 2 : value < 10 ? 1 : 0;
    return `${+value.toFixed(digits)}${unit === "%" ? "" : " "}${unit}`;
  }

  const columnAt = (line, at) => line?.columns.find(column => at >= column.from && at <= column.to);

  function reading(column, unit) {
    if (!column) return "no data";
    const [mean, min, max] = [column.mean, column.min, column.max].map(value => amount(value, unit));
    return min === max ? mean : `${mean} (${min} to ${max})`;
  }

  function fillTip(chart, row, at) {
    const column = columnAt(row.lines[0], at), seconds = at * chart.axis;
    const when = column ? stretchText(chart, column.from, column.to) : timeText(chart, seconds, chart.axis / 1000);
    const pair = (name, value, className) => {
      const line = make(tip, "div", { className });
      make(line, "span", { textContent: name });
      make(line, "span", { textContent: value });
    };
    tip.replaceChildren();
    make(tip, "b", { textContent: `${row.label}, ${when}` });
    if (!row.lines.length) pair(row.svg.closest(".panel").querySelector("h4").firstChild.data, "no data", "pointed");
    if (chart.epoch)
      pair("log's clock", new Date(1000 * (chart.epoch + seconds)).toISOString().slice(0, 19).replace("T", " "), "");
    for (const other of chart.rows.filter(other => other.of === row.of))
      for (const line of other.lines)
        pair(line.group.dataset.name, reading(columnAt(line, at), other.unit), other === row ? "pointed" : "");
    for (const link of all(row.svg, ".shades a")) {
      const spans = document.getElementById(link.firstChild.getAttribute("href").slice(1));
      if (spans.isPointInFill(new DOMPoint(at * WIDTH, HEIGHT / 2)))
        pair("finding", link.getAttribute("aria-label"), "");
    }
  }

  // Stretches an element over a chart's rows, between two times.
  function cover(element, chart, from, to) {
    const box = chart.rows[0].svg.getBoundingClientRect(), outer = chart.element.getBoundingClientRect();
    chart.element.append(element);
    element.hidden = false;
    element.style.left = `${box.left - outer.left + across(from) * box.width}px`;
    element.style.width = `${(across(to) - across(from)) * box.width}px`;
    element.style.bottom = `${outer.bottom - chart.rows.at(-1).svg.getBoundingClientRect().bottom}px`;
  }

  function showTip(chart, row, at) {
    cursor = { chart, row, at };
    fillTip(chart, row, at);
    cover(rule, chart, at, at);
    tip.hidden = false;
    const box = row.svg.getBoundingClientRect(), page = document.documentElement;
    const x = box.left + across(at) * box.width, { offsetWidth: width, offsetHeight: height } = tip;
    const left = x + 14 + width < page.clientWidth ? x + 14 : x - 14 - width;
    const below = box.bottom + 6 + height < page.clientHeight && !(touching && box.top > height + 6);
    tip.style.left = `${clamp(left, 4, page.clientWidth - width - 4)}px`;
    tip.style.top = `${Math.max(below ? box.bottom + 6 : box.top - 6 - height, 4)}px`;
  }

  function hideTip() {
    tip.hidden = rule.hidden = true;
  }

  function timeAt(row, event) {
    const box = row.svg.getBoundingClientRect();
    return view[0] + clamp((event.clientX - box.left) / box.width, 0, 1) * (view[1] - view[0]);
  }

  function followPointer(chart, row) {
    const on = (name, listener) => row.svg.addEventListener(name, listener);
    const endDrag = () => { drag = null; selection.hidden = true; };
    on("pointerdown", event => {
      [touching, dragged] = [event.pointerType !== "mouse", false];
      if (event.button === 0) drag = { x: event.clientX, at: timeAt(row, event) };
      showTip(chart, row, timeAt(row, event));
    });
    on("pointermove", event => {
      const at = timeAt(row, event);
      if (drag && !event.buttons) endDrag();
      if (!drag || (!dragged && Math.abs(event.clientX - drag.x) < LEAST_DRAG_PX)) return showTip(chart, row, at);
      if (!dragged) row.svg.setPointerCapture(event.pointerId);
      dragged = true;
      hideTip();
      cover(selection, chart, Math.min(at, drag.at), Math.max(at, drag.at));
    });
    on("pointerup", event => {
      const at = timeAt(row, event);
      if (drag && dragged) show(Math.min(at, drag.at), Math.max(at, drag.at));
      endDrag();
    });
    on("pointercancel", () => { endDrag(); hideTip(); });
    on("pointerleave", event => { if (event.pointerType === "mouse") hideTip(); });
    // A tap asks for values. The lanes above still lead to the findings.
    on("click", event => { if (dragged || touching) event.preventDefault(); });
    on("dragstart", event => event.preventDefault());
    on("dblclick", () => act("all"));
  }

  function followKeys(chart) {
    chart.element.tabIndex = 0;
    chart.element.setAttribute("role", "group");
    chart.element.setAttribute("aria-label", "Timelines. Arrow keys read values, + and - zoom, Escape shows the whole run.");
    chart.element.addEventListener("keydown", event => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      let { row, at } = cursor?.chart === chart ? cursor : { row: chart.rows[0], at: (view[0] + view[1]) / 2 };
      const zoom = { "+": "in", "=": "in", "-": "out", 0: "all", Escape: "all" }[event.key];
      const right = { ArrowLeft: -1, ArrowRight: 1 }[event.key], down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!zoom && !right && (!down || tip.hidden)) return;
      event.preventDefault();
      at = clamp(at, ...view);
      if (zoom) act(zoom, at);
      if (zoom === "all") return;
      if (right) at = clamp(at + right * (view[1] - view[0]) / (event.shiftKey ? 20 : 200), 0, 1);
      if (at < view[0] || at > view[1]) act(at < view[0] ? "earlier" : "later");
      if (down) row = chart.rows[chart.rows.indexOf(row) + down] ?? row;
      row.svg.scrollIntoView({ block: "nearest" });
      showTip(chart, row, at);
    });
    chart.element.addEventListener("blur", hideTip);
  }

  function readRow(element) {
    const { top, quantum, unit } = element.closest(".panel").dataset;
    const lines = all(element, "[data-points]").map(group => {
      if (!group.querySelector(".band")) {
        const band = group.insertBefore(group.lastChild.cloneNode(), group.lastChild);
        band.setAttribute("class", "band");
      }
      return { group, points: decode(group.dataset.points, +quantum) };
    });
    const label = element.querySelector("b").textContent;
    return { svg: element.querySelector("svg"), of: element.dataset.of, label, top: +top, unit, lines };
  }

  const charts = all(section, ".chart").map(element => ({
    element, axis: +element.dataset.axis, end: element.dataset.end / element.dataset.axis,
    epoch: +element.dataset.epoch, untimed: "untimed" in element.dataset, rows: all(element, ".plot").map(readRow),
  })).filter(chart => chart.rows.length);
  if (!charts.length) return;

  // Zoom stops where a few of the shortest points fill the view.
  const narrowest = clamp(4 * charts.flatMap(chart => chart.rows).flatMap(row => row.lines).flatMap(line => line.points)
    .reduce((least, { from, to }) => to > from ? Math.min(least, to - from) : least, 1), 1e-5, 0.5);
  const status = section.querySelector("output"), buttons = all(section, "button");
  const [tip, rule, selection] = ["tip", "rule", "selection"].map(className => make(section, "div", { className, hidden: true }));
  tip.setAttribute("role", "status");
  section.classList.add("live");
  section.querySelector(".controls").hidden = false;
  for (const button of buttons) button.addEventListener("click", () => act(button.dataset.do));
  for (const chart of charts) {
    followKeys(chart);
    for (const row of chart.rows) followPointer(chart, row);
  }
  document.addEventListener("click", event => {
    const link = event.target.closest("a"), target = link && document.getElementById(link.getAttribute("href").slice(1));
    if (!target || event.defaultPrevented) return;
    const chart = charts.find(({ element }) => element.contains(target));
    if (chart) {
      const from = link.dataset.from / chart.axis, to = link.dataset.to / chart.axis;
      show(from - (to - from) / 4, to + (to - from) / 4);
    }
    // In a notebook's frame, "#name" would load the notebook itself.
    if (location.protocol === "about:") {
      event.preventDefault();
      target.scrollIntoView();
    }
  });
  document.addEventListener("pointerdown", event => { if (!event.target.closest(".plot svg")) hideTip(); });
  addEventListener("resize", () => show(...view));
  show(0, 1);
})();
