// The files of an export: beside the page on a static host, or inside the page.

import { remembered } from "../values";

export interface Files {
  /** Fewer than asked for if the file ends sooner. */
  bytes(name: string, start: number, end: number): Promise<Blob>;
  json<Document>(name: string): Promise<Document>;
  url(name: string): string | null;
}

const PAST_THE_END = 416;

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
  if (!response.ok && response.status !== PAST_THE_END)
    throw new Error(`The host answered ${response.status} for ${name}.`);
  return response;
}

/** The whole file, from a host that serves no ranges. Otherwise null. */
const unranged = remembered(async (name) => {
  const probe = await get(name, "0-0");
  return probe.status === 206 ? null : probe.blob();
});

export const hosted: Files = {
  async bytes(name, start, end) {
    const whole = await unranged(name);
    return whole?.slice(start, end) ?? (await get(name, `${start}-${end - 1}`)).blob();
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

  const decoded = remembered(async (name) => blob(name));
  return {
    bytes: async (name, start, end) => (await decoded(name)).slice(start, end),
    json: async (name) => JSON.parse(await blob(name).text()),
    url(name) {
      if (encoded.has(name) && !urls.has(name)) urls.set(name, URL.createObjectURL(blob(name)));
      return urls.get(name) ?? null;
    },
  };
}
