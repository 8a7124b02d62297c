// A logged file, with its caption and a link to download it.

import type { ComponentChild, ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Fields } from "../data/model";
import { remembered } from "../data/values";
import { source } from "../state/project";
import { IconButton } from "./controls";
import { exactText } from "./format";
import { Icon } from "./Icon";

export function MediaFile({ path, value }: { path: string; value: Fields }) {
  const [brokenUrl, setBrokenUrl] = useState("");
  const [enlarged, setEnlarged] = useState(false);
  const name = path.replaceAll("\\", "/").replace(/^[^/]*\//, ""); // less the project's folder
  const [url, original] = [false, true].map((download) => source.value.mediaUrl(name, download));
  if (!url || !original) return <p class="note">This file is not in the export.</p>;
  const caption = value.caption == null ? "" : exactText(value.caption);
  const kind = brokenUrl === url ? null : kindOf(String(value._type), name);
  const media = { src: url, onError: () => setBrokenUrl(url) };
  const views: Record<NonNullable<typeof kind>, () => ComponentChild> = {
    image: () => <Picture {...media} alt={caption || "Logged image"} />,
    audio: () => <audio {...media} controls preload="metadata" />,
    video: () => <video {...media} controls loop preload="metadata" />,
    html: () => <Frame key={url} url={url} />,
  };
  return (
    <figure class={`file ${kind ?? ""}`}>
      {kind ? views[kind]() : <p class="note">This file is missing, or cannot be shown here.</p>}
      <figcaption>
        <span>{caption}</span>
        {(kind === "image" || kind === "html") && (
          <IconButton label="Enlarge" icon="expand" onClick={() => setEnlarged(true)} />
        )}
        <Download url={original} name={name} label="Download" />
      </figcaption>
      {enlarged && kind && (
        <Lightbox caption={caption} onClose={() => setEnlarged(false)}>
          {views[kind]()}
        </Lightbox>
      )}
    </figure>
  );
}

function kindOf(type: string, name: string) {
  if (type === "trackio.image" || /\.gif$/i.test(name)) return "image";
  if (type === "trackio.html") return /\.html?$/i.test(name) ? "html" : null;
  return type === "trackio.audio" ? "audio" : type === "trackio.video" ? "video" : null;
}

export function Download({ url, name, label }: { url: string; name: string; label: string }) {
  return (
    <a class="ghost" href={url} download={name.split("/").at(-1)} title={label} aria-label={label}>
      <Icon name="download" />
    </a>
  );
}

const FEW_PIXELS = 128;

/** A tiny picture, such as a digit, keeps its pixels sharp. */
function Picture(props: { src: string; alt: string; onError(): void }) {
  const [tiny, setTiny] = useState(false);
  return (
    <img
      {...props}
      alt={props.alt}
      class={tiny ? "tiny" : undefined}
      loading="lazy"
      onLoad={(event) => setTiny(event.currentTarget.naturalWidth <= FEW_PIXELS)}
    />
  );
}

function Lightbox(props: { caption: string; children: ComponentChildren; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="lightbox" aria-label="Enlarged" onClose={props.onClose}>
      <header>
        <span>{props.caption}</span>
        <IconButton label="Close" icon="close" onClick={() => dialog.current?.close()} />
      </header>
      {props.children}
    </dialog>
  );
}

const plotlyScript = remembered(() => source.peek().plotly());

/** The file at `url` is a frame of ours around the logged page. See inert.py and plotly.py. */
function Frame({ url }: { url: string }) {
  const frame = useRef<HTMLIFrameElement>(null);
  useLayoutEffect(() => {
    async function answer({ source: asker, data }: MessageEvent) {
      if (data !== "plotly" || !asker || asker !== frame.current?.contentWindow) return;
      const reply = await plotlyScript("").then(
        (script) => ({ script }),
        (error) => ({ problem: error.message }),
      );
      frame.current?.contentWindow?.postMessage(reply, "*");
    }
    addEventListener("message", answer);
    return () => removeEventListener("message", answer);
  }, []);
  return <iframe ref={frame} src={url} sandbox="allow-scripts" title="Logged page" />;
}
