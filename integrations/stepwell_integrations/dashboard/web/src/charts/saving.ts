// Saves a chart as a picture, or its points as CSV.

import { formatCount } from "../parts/format";
import { FONT, inks } from "../state/theme";
import type { Stroke } from "./lines";

/** What a picture of a chart has to explain. The chart fills it in as it draws. */
export interface Legend {
  entries: (Stroke & { label: string })[];
  axis: string;
}

function download(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.download = name.replace(/[^\p{L}\p{N}.+_-]+/gu, "-");
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

type Cell = string | number;

/** A spreadsheet would run text that starts like a formula. */
function cellText(cell: Cell): string {
  if (typeof cell === "number") return String(cell);
  const text = /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function saveCsv(title: string, rows: Iterable<Cell[]>): void {
  const parts: Blob[] = [];
  const pending: string[] = [];
  for (const row of rows) {
    if (pending.push(`${row.map(cellText).join(",")}\n`) === 50_000) {
      parts.push(new Blob([pending.splice(0).join("")]));
    }
  }
  download(`${title}.csv`, new Blob([...parts, pending.join("")], { type: "text/csv" }));
}

const [MARGIN, TITLE, LINE, MOST_ENTRIES] = [14, 38, 18, 256];

export async function saveImage(title: string, card: Element, legend: Legend): Promise<void> {
  const chart = card.querySelector(".frame canvas, .bars > svg");
  if (!chart) throw new Error("The chart has nothing to save.");
  const { width, height } = chart.getBoundingClientRect();
  const canvas = document.createElement("canvas");
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  const lines = chart instanceof HTMLCanvasElement;
  const entries = lines ? legend.entries.slice(0, MOST_ENTRIES) : [];
  const left = lines ? legend.entries.length - entries.length : 0;
  if (left)
    entries.push({ label: `and ${formatCount(left)} more`, colour: "transparent", dash: [] });
  pen.font = `11px ${FONT}`;
  const widest = Math.max(...entries.map(({ label }) => pen.measureText(label).width), 1) + 36;
  const columns = Math.max(Math.floor((width - MARGIN) / widest), 1);
  const legendTop = TITLE + height + (lines ? 30 : 0);
  const ratio = devicePixelRatio;
  canvas.width = Math.max(width, MARGIN + widest) * ratio; // a long name is never cut
  canvas.height = (legendTop + Math.ceil(entries.length / columns) * LINE + 4) * ratio;
  pen.scale(ratio, ratio);
  const { surface, text, muted } = inks.peek();
  pen.fillStyle = surface;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(lines ? chart : await imageOf(chart), 0, TITLE, width, height);
  pen.fillStyle = text;
  pen.font = `600 13px ${FONT}`;
  pen.fillText(title, MARGIN, 24, width - 2 * MARGIN);
  pen.font = `11px ${FONT}`;
  pen.lineWidth = 2.5;
  entries.forEach(({ label, colour, dash }, index) => {
    const x = MARGIN + (index % columns) * widest;
    const y = legendTop + Math.floor(index / columns) * LINE;
    pen.strokeStyle = colour;
    pen.setLineDash(dash);
    pen.stroke(new Path2D(`M${x} ${y - 4}h16`));
    pen.fillText(label, x + 22, y);
  });
  pen.fillStyle = muted;
  pen.textAlign = "center";
  if (lines) pen.fillText(legend.axis, width / 2, TITLE + height + 8);
  const picture = await new Promise<Blob | null>((done) => canvas.toBlob(done));
  if (!picture) throw new Error("The chart is too large for a picture.");
  download(`${title}.png`, picture);
}

async function imageOf(svg: Element): Promise<HTMLImageElement> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  await image.decode();
  return image;
}
