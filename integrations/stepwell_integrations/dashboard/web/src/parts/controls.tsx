// Small inputs. Most are bound to a setting in the address.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { change, setting } from "../state/address";
import { formatCount } from "./format";
import { Icon, type IconName } from "./Icon";
import { searched } from "./search";

export { searched };

interface Pressable {
  label: string;
  pressed?: boolean;
  onClick(): void;
}

export function IconButton({ label, icon, pressed, onClick }: Pressable & { icon: IconName }) {
  const naming = { title: label, "aria-label": label, "aria-pressed": pressed };
  return (
    <button type="button" class="ghost" onClick={onClick} {...naming}>
      <Icon name={icon} />
    </button>
  );
}

export function Button({ label, icon, pressed, onClick }: Pressable & { icon?: IconName }) {
  return (
    <button type="button" class="button" aria-pressed={pressed} onClick={onClick}>
      {icon && <Icon name={icon} />}
      {label}
    </button>
  );
}

export function Switch({ name, label }: { name: string; label: string }) {
  const on = !!setting(name);
  return <Button label={label} pressed={on} onClick={() => change({ [name]: on ? null : "1" })} />;
}

export function Search(props: { name: string; label: string; hint?: string; icon?: IconName }) {
  return (
    <label class="search">
      <Icon name={props.icon ?? "search"} />
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.hint ?? props.label}
        spellcheck={false}
        value={setting(props.name)}
        onInput={(event) => change({ [props.name]: event.currentTarget.value })}
      />
    </label>
  );
}

export type Option = [value: string, label: string];

interface SelectProps {
  label: string;
  value: string;
  options: Option[];
  onChange(value: string): void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  return (
    <label class="select">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(e) => onChange(e.currentTarget.value)}>
        {options.map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The setting's value if it is one of the options, and else the first. */
export function chosenOf(name: string, options: Option[]): string {
  return (options.find(([value]) => value === setting(name)) ?? options[0])?.[0] ?? "";
}

export function Choice({ name, ...props }: { name: string; label: string; options: Option[] }) {
  const onChange = (value: string) => change({ [name]: value });
  return <Select {...props} value={chosenOf(name, props.options)} onChange={onChange} />;
}

export const asOptions = (names: string[]): Option[] => names.map((name) => [name, name]);

interface PickerProps {
  label: string;
  icon: IconName;
  names: string[];
  /** Whether text that finds no name can itself be chosen. */
  accepts?(text: string): boolean;
  chosen: string[];
  onChange(chosen: string[]): void;
}

const PICKER_ROWS = 200;

/** Chooses some of a long list of names. */
export function Picker({ label, icon, names, accepts, chosen, onChange }: PickerProps) {
  const [search, setSearch] = useState<string | null>(null);
  const whole = useRef<HTMLDivElement>(null);
  const open = search !== null;
  useEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    const leave = (event: Event) =>
      whole.current?.contains(event.target as Node) || setSearch(null);
    addEventListener("pointerdown", leave, listening);
    addEventListener("focusin", leave, listening);
    addEventListener("keydown", (event) => event.key === "Escape" && setSearch(null), listening);
    whole.current?.querySelector("input")?.focus();
    return () => listening.abort();
  }, [open]);
  const flip = (name: string) =>
    onChange(chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name]);
  const found = open ? searched(names, search) : [];
  if (search && !found.length && accepts?.(search)) found.push(search.trim());
  return (
    <div class="picker" ref={whole}>
      <Button
        label={label}
        icon={icon}
        pressed={open}
        onClick={() => setSearch(open ? null : "")}
      />
      {open && (
        // It takes the focus from a click on a name, which would otherwise leave the picker.
        <div class="popover" tabIndex={-1}>
          <input
            type="text"
            aria-label="Find"
            placeholder="Find"
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
          <div class="options">
            {found.slice(0, PICKER_ROWS).map((name) => (
              <label key={name}>
                <input
                  type="checkbox"
                  checked={chosen.includes(name)}
                  onChange={() => flip(name)}
                />
                {name}
              </label>
            ))}
            {found.length > PICKER_ROWS && <p class="muted">Type to find the rest.</p>}
          </div>
        </div>
      )}
    </div>
  );
}

/** The first items of a list, and a button that shows more. */
export function useFirst<Item>(items: Item[], step: number): [Item[], ComponentChildren] {
  const [count, setCount] = useState(step);
  const left = items.length - count;
  const more = left > 0 && (
    <div class="more">
      <Button label={`Show more (${formatCount(left)} left)`} onClick={() => setCount(2 * count)} />
    </div>
  );
  return [items.slice(0, count), more];
}
