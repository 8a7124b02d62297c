// The files of an export: beside the page on a static host, or inside the page.

import type { AsyncBuffer } from "hyparquet";

export interface Files {
  open(name: string): Promise<AsyncBuffer>;
  json<Document>(name: string): Promise<Document>;
  url(name: string): string | null;
}

const hostedUrl = (name: string) => `./${name.split("/").map(encodeURIComponent).join("/")}`;

async function get(name: string, range?: string): Promise<Response> {
  if (location.protocol === "file:") {
    throw new Error(
      "A browser does not let this page read files from disk. Serve the folder, as with " +
        "`python -m http.server`, or export with `--format html`.",
    );
  }
  const headers = range ? { Range: `bytes=${range}` } : undefined;
  const response = await fetch(hostedUrl(name), { headers, cache: "no-cache" });
  if (!response.ok) throw new Error(`The host answered ${response.status} for ${name}.`);
  return response;
}

export const hosted: Files = {
  /** Takes only the columns that are needed, where the host serves ranges. */
  async open(name) {
    const probe = await get(name, "0-0");
    if (probe.status !== 206) return probe.arrayBuffer();
    const byteLength = Number(probe.headers.get("Content-Range")?.split("/")[1]);
    if (!byteLength) return (await get(name)).arrayBuffer();
    const slice = async (start: number, end = byteLength) =>
      (await get(name, `${start}-${end - 1}`)).arrayBuffer();
    return { byteLength, slice };
  },
  json: async (name) => (await get(name)).json(),
  url: hostedUrl,
};

// Browsers work out the type of other media from the content.
const TYPES: Record<string, string> = { html: "text/html", htm: "text/html", svg: "image/svg+xml" };

export function embedded(text: string): Files {
  const encoded = new Map<string, string>(Object.entries(JSON.parse(text)));
  const urls = new Map<string, string>();

  function blob(name: string): Blob {
    const binary = atob(encoded.get(name) ?? "");
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    const ending = /\.(html?|svg)$/i.exec(name)?.[1].toLowerCase();
    return new Blob([bytes], { type: ending ? TYPES[ending] : "application/octet-stream" });
  }

  return {
    open: (name) => blob(name).arrayBuffer(),
    json: async (name) => JSON.parse(await blob(name).text()),
    url(name) {
      if (encoded.has(name) && !urls.has(name)) urls.set(name, URL.createObjectURL(blob(name)));
      return urls.get(name) ?? null;
    },
  };
}
