// Shows any logged value: a picture, a sound, a page, a table, text.

import { useMemo, useRef, useState } from "preact/hooks";
import type { Fields, Json } from "../data/model";
import { asNumber, fieldsOf, isFields, listOf } from "../data/values";
import { source } from "../state/project";
import { useFirst } from "./controls";
import { exactText, shortText } from "./format";
import { type Column, Grid } from "./Grid";
import { useLoaded } from "./hooks";
import { Icon } from "./Icon";
import { Markdown } from "./Markdown";

const isRich = (value: unknown): value is Fields => isFields(value) && !!value._type;

export function Value({ value }: { value: Json | undefined }) {
  if (Array.isArray(value) && value.some(isRich)) return <Gallery values={value} />;
  if (!isRich(value)) return <span class="text">{shortText(value)}</span>;
  if (typeof value.file_path === "string") return <File path={value.file_path} value={value} />;
  if (value._type === "trackio.markdown") return <Markdown text={String(value._value ?? "")} />;
  if (value._type === "trackio.table") return <Table rows={listOf(value._value)} />;
  if (value._type === "trackio.histogram") return <Counts counts={listOf(value.values)} />;
  return <span class="text">{exactText(value)}</span>;
}

function Gallery({ values }: { values: Json[] }) {
  const [shown, more] = useFirst(values, 24);
  return (
    <div class="gallery">
      {shown.map((value, index) => (
        <Value key={index} value={value} />
      ))}
      {more}
    </div>
  );
}

function Table({ rows }: { rows: Json[] }) {
  const records = useMemo(() => rows.map(fieldsOf), [rows]);
  const names = useMemo(() => [...new Set(records.flatMap(Object.keys))], [records]);
  const columns = names.map(
    (name): Column<Fields> => ({
      id: name,
      label: name,
      value: (row) => row[name],
      cell: (row) => <Value value={row[name] ?? undefined} />,
    }),
  );
  return rows.length ? <Grid rows={records} columns={columns} /> : <p class="note">No rows</p>;
}

function Counts({ counts }: { counts: Json[] }) {
  const heights = counts.map((count) => asNumber(count) || 0);
  const top = heights.reduce((a, b) => Math.max(a, b), 0) || 1;
  return (
    <svg class="counts" viewBox={`0 -1 ${heights.length} 1`} preserveAspectRatio="none" role="img">
      <title>Histogram</title>
      <path d={`M0 0${heights.map((height) => `V${-height / top}h1`).join("")}V0z`} />
    </svg>
  );
}

function File({ path, value }: { path: string; value: Fields }) {
  const [brokenUrl, setBrokenUrl] = useState("");
  const name = path.replaceAll("\\", "/").replace(/^[^/]*\//, ""); // less the project's folder
  const [url, original] = [false, true].map((download) => source.value.mediaUrl(name, download));
  if (!url || !original) return <p class="note">This file is not in the export.</p>;
  const caption = value.caption == null ? "" : exactText(value.caption);
  const media = { src: url, onError: () => setBrokenUrl(url) };
  const views: Record<string, preact.ComponentChild> = {
    "trackio.image": <Picture {...media} alt={caption || "Logged image"} />,
    "trackio.audio": <audio {...media} controls preload="metadata" />,
    "trackio.video": <video {...media} controls loop preload="metadata" />,
    "trackio.html": <Page key={url} url={url} original={original} />,
  };
  const view = brokenUrl !== url && Object.hasOwn(views, String(value._type));
  return (
    <figure>
      {view ? views[String(value._type)] : <p class="note">This file cannot be shown here.</p>}
      <figcaption>
        <span>{caption}</span>
        <a class="ghost" href={original} download={name.split("/").at(-1)} aria-label="Download">
          <Icon name="download" />
        </a>
      </figcaption>
    </figure>
  );
}

function Picture(props: { src: string; alt: string; onError(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  return (
    <>
      <button type="button" class="picture" onClick={() => dialog.current?.showModal()}>
        <img {...props} alt={props.alt} loading="lazy" />
      </button>
      <dialog ref={dialog} class="lightbox">
        <button type="button" aria-label="Close" onClick={() => dialog.current?.close()}>
          <img src={props.src} alt="" loading="lazy" />
        </button>
      </dialog>
    </>
  );
}

const FOREIGN_SCRIPT = /<script[^>]{0,200}\ssrc=["']?(https?:)?\/\//i;

function Page({ url, original }: { url: string; original: string }) {
  const markup = useLoaded(async () => (await fetch(original)).text(), [original]);
  return (
    <>
      {FOREIGN_SCRIPT.test(markup.value ?? "") && (
        <p class="note">
          This page needs a script from another host, which is blocked here. Download it to see all
          of it.
        </p>
      )}
      <iframe src={url} sandbox="allow-scripts" title="Logged page" />
    </>
  );
}
