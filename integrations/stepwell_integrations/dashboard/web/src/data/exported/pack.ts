// Reads the parts of the file that answers.py writes.

import { remembered } from "../values";
import type { Files } from "./files";

export type Address = [start: number, length: number, checksum: number];

interface Waiting {
  start: number;
  end: number;
  resolve(bytes: Promise<Uint8Array<ArrayBuffer>>): void;
}

const FILE = "dashboard/answers.bin";
const GAP = 1 << 15; // cheaper to fetch than to ask twice

export class Pack {
  private readonly waiting: Waiting[] = [];

  constructor(private readonly files: Files) {}

  document<Document>(address: Address): Promise<Document> {
    return this.documents(String(address)) as Promise<Document>;
  }

  doubles(address: Address): Promise<Float64Array> {
    return this.columns(String(address));
  }

  private readonly documents = remembered(async (address) =>
    JSON.parse(new TextDecoder().decode(await this.inflated(address))),
  );

  private readonly columns = remembered(async (address) => {
    const planes = await this.inflated(address);
    const [bytes, count] = [new Uint8Array(planes.length), planes.length / 8];
    for (let plane = 0; plane < 8; plane++) {
      for (let at = 0; at < count; at++) bytes[8 * at + plane] = planes[plane * count + at];
    }
    return new Float64Array(bytes.buffer);
  });

  private async inflated(address: string): Promise<Uint8Array> {
    const [start, length, checksum] = address.split(",").map(Number);
    const bytes = await this.range(start, start + length);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    if (bytes.length !== length || view.getUint32(length - 4) !== checksum) {
      throw new Error("This project was exported again. Reload the page.");
    }
    const { readable, writable } = new DecompressionStream("deflate");
    const writer = writable.getWriter();
    const [inflated] = await Promise.all([
      new Response(readable).arrayBuffer(),
      writer.write(bytes),
      writer.close(),
    ]);
    return new Uint8Array(inflated);
  }

  private range(start: number, end: number): Promise<Uint8Array<ArrayBuffer>> {
    if (!this.waiting.length) setTimeout(() => this.fetch());
    return new Promise((resolve) => this.waiting.push({ start, end, resolve }));
  }

  /** Neighbours that are wanted at one time come in one request. */
  private fetch(): void {
    const spans: { start: number; end: number; parts: Waiting[] }[] = [];
    for (const part of this.waiting.splice(0).sort((a, b) => a.start - b.start)) {
      const last = spans.at(-1);
      if (last && part.start <= last.end + GAP) {
        last.end = Math.max(last.end, part.end);
        last.parts.push(part);
      } else spans.push({ ...part, parts: [part] });
    }
    for (const { start, end, parts } of spans) {
      const whole = this.files.bytes(FILE, start, end).then((blob) => blob.arrayBuffer());
      for (const part of parts) {
        const cut = (all: ArrayBuffer) =>
          new Uint8Array(all).subarray(part.start - start, part.end - start);
        part.resolve(whole.then(cut));
      }
    }
  }
}
