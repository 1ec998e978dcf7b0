import { times } from "../traffic/sequences.ts";

interface ChartRow {
  label: string;
  target: number | undefined;
  /** A value for each series. */
  values: (number | undefined)[];
}

export interface Chart {
  title: string;
  /** At most three. The first is the one that has targets. */
  series: string[];
  rows: ChartRow[];
}

const WIDTH = 900;
const MARGIN = 20;
const PLOT = { left: 420, right: WIDTH - 56, top: 76 };
const BAR = { height: 12, pitch: 15 };
const ROW_GAP = 16;
const TICK = 0.5;
const VALUE_WIDTH = 40;
const LEGEND_PITCH = 110;

// The chart brings its own background, so it reads on a page whose theme is not the system's.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; font: 13px system-ui, sans-serif }
  @media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #30363d } }
  text { fill: var(--ink); dominant-baseline: central }
  .paper { fill: var(--paper) }
  .title { font-size: 16px; font-weight: 600 }
  .label { text-anchor: end }
  .value, .tick { font-size: 11px; fill: var(--faint) }
  .tick { text-anchor: middle }
  .grid { fill: var(--grid) }
  .target { fill: var(--ink) }
  .series-0 { fill: #2f81f7 }
  .series-1 { fill: #db8b1c }
  .series-2 { fill: #8c959f }
`;

const round = (number: number) => Number(number.toFixed(1));
const escapeXml = (content: string) => content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

const text = (kind: string, x: number, y: number, content: string) =>
  `<text class="${kind}" x="${round(x)}" y="${round(y)}">${escapeXml(content)}</text>`;
const box = (kind: string, x: number, y: number, width: number, height: number) =>
  `<rect class="${kind}" x="${round(x)}" y="${round(y)}" width="${round(width)}" height="${height}"/>`;
const targetMark = (x: number, top: number) => box("target", x - 1, top - 3, 2, BAR.height + 6);

function legend({ series, rows }: Chart): string[] {
  const top = 44;
  const entries = series
    .map((name, index) => ({ name, index }))
    .filter(({ index }) => rows.some(({ values }) => values[index] !== undefined))
    .map(({ name, index }) => ({
      name,
      swatch: (x: number) => box(`series-${index}`, x, top, BAR.height, BAR.height),
    }));
  return [...entries, { name: "target", swatch: (x: number) => targetMark(x + BAR.height / 2, top) }].flatMap(
    ({ name, swatch }, place) => {
      const x = MARGIN + place * LEGEND_PITCH;
      return [swatch(x), text("key", x + BAR.height + 6, top + BAR.height / 2, name)];
    },
  );
}

function drawRow({ label, target = 0, values }: ChartRow, top: number, xOf: (value: number) => number) {
  const bars = values.flatMap((value, index) => (value === undefined ? [] : [{ index, value }]));
  const shapes = bars.flatMap(({ index, value }, place) => {
    const y = top + place * BAR.pitch;
    const meetsMark = index === 0 && target > value && xOf(target) - xOf(value) < VALUE_WIDTH;
    const end = xOf(meetsMark ? target : value);
    return [
      box(`series-${index}`, PLOT.left, y, xOf(value) - PLOT.left, BAR.height),
      text("value", end + 6, y + BAR.height / 2, value.toFixed(value < 0.1 ? 3 : 2)),
    ];
  });
  shapes.push(text("label", PLOT.left - 12, top + BAR.height / 2, label));
  if (target > 0) shapes.push(targetMark(xOf(target), top));
  return { shapes, height: bars.length * BAR.pitch + ROW_GAP };
}

/**
 * Horizontal bars on one linear scale.
 * @returns An SVG document.
 */
export function barChart(chart: Chart): string {
  const largest = Math.max(
    ...chart.rows.flatMap(({ target, values }) => [target, ...values].filter((value) => value !== undefined)),
  );
  const tickCount = Math.ceil(largest / TICK);
  const xOf = (value: number) => PLOT.left + ((PLOT.right - PLOT.left) * value) / (tickCount * TICK);

  let bottom = PLOT.top + ROW_GAP / 2;
  const rows = chart.rows.flatMap((row) => {
    const { shapes, height } = drawRow(row, bottom, xOf);
    bottom += height;
    return shapes;
  });
  const axis = times(tickCount + 1, (index) => index * TICK).flatMap((value) => [
    box("grid", xOf(value) - 0.5, PLOT.top, 1, bottom - PLOT.top - ROW_GAP / 2),
    text("tick", xOf(value), bottom + 4, String(value)),
  ]);

  const height = bottom + 4 + MARGIN;
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}">`,
    `<title>${escapeXml(chart.title)}</title>`,
    `<style>${STYLE}</style>`,
    box("paper", 0, 0, WIDTH, height),
    text("title", MARGIN, 24, chart.title),
    ...legend(chart),
    ...axis,
    ...rows,
    "</svg>",
  ].join("\n")}\n`;
}
