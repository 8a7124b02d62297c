import { computed, effect, signal } from "@preact/signals";
import { storage } from "./storage";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(system.matches);
system.addEventListener("change", () => {
  systemIsDark.value = system.matches;
});

const chosen = signal(storage()?.getItem("stepwell-theme"));
export const theme = computed(() => chosen.value ?? (systemIsDark.value ? "dark" : "light"));

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export function switchTheme(): void {
  chosen.value = theme.value === "dark" ? "light" : "dark";
  storage()?.setItem("stepwell-theme", chosen.value);
}

export const FONT = "Inter, system-ui, sans-serif";

/** The theme's colours, for a canvas. */
export const inks = computed(() => {
  document.documentElement.dataset.theme = theme.value;
  const style = getComputedStyle(document.documentElement);
  const ink = (name: string) => style.getPropertyValue(`--${name}`);
  return { text: ink("text"), muted: ink("muted"), grid: ink("grid"), surface: ink("surface") };
});
