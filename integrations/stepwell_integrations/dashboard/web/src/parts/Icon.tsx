const PATHS = {
  search: "M7 12a5 5 0 1 0 0-10 5 5 0 0 0 0 10zM11 11l3 3",
  filter: "M2 4h12M4.5 8h7M6.5 12h3",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  image: "M2.5 3h11v10h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3M10.5 6h.01",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9.5 6.5M2.5 13.5l4-4",
  layers: "M8 2.5l6 3-6 3-6-3zM2 8.5l6 3 6-3",
  sun: "M8 10.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5a5.7 5.7 0 0 1-7-7 5.7 5.7 0 1 0 7 7z",
  sidebar: "M2.5 3h11v10h-11zM6.5 3v10",
  chevron: "M6 4l4 4-4 4",
  box: "M8 2l5.5 3v6L8 14l-5.5-3V5zM2.5 5L8 8l5.5-3M8 8v6",
  warning: "M8 2.5l6 11H2zM8 7v3M8 11.8h.01",
  pin: "M5.5 2.5h5M6.2 2.5v4L4 9.5h8L9.8 6.5v-4M8 9.5v4",
  keyboard: "M1.5 4h13v8h-13zM4.2 6.7h.01M6.7 6.7h.01M9.3 6.7h.01M11.8 6.7h.01M5.5 9.5h5",
  pencil: "M2.5 13.5l.7-3.2 7.6-7.8 2.7 2.7-7.8 7.6zM9.3 4l2.7 2.7",
  tag: "M2.5 2.5h5l6 6-5 5-6-6zM5.3 5.3h.01",
  hide: "M1.5 8C3 5.3 5.2 4 8 4s5 1.3 6.5 4c-1.5 2.7-3.7 4-6.5 4S3 10.7 1.5 8zM3 13.5l10-11",
  bin: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  chart: "M2.5 2.5v11h11M5 5c1 4 3 5.5 8 6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
