// Inputs that choose the rows of a long list.

import { Button, type Option, Select } from "../../parts/controls";
import { change, type Settings, setting } from "../../state/address";

/** The setting is a name after "+" or "-". `also` is changed with it. */
export function SortBy(props: { name: string; options: Option[]; also?: Settings }) {
  const sort = setting(props.name);
  const [sign, by] = [sort[0] ?? "-", sort.slice(1)];
  const set = (value: string | null) => change({ [props.name]: value, ...props.also });
  const isListed = props.options.some(([value]) => value === by);
  const options: Option[] = isListed ? props.options : [...props.options, [by, by]];
  return (
    <>
      <Select
        label="Sort by"
        value={by}
        options={options}
        onChange={(to) => set(to && sign + to)}
      />
      {by && (
        <Button
          label={sign === "-" ? "Highest first" : "Lowest first"}
          onClick={() => set((sign === "-" ? "+" : "-") + by)}
        />
      )}
    </>
  );
}

interface TypedProps {
  name: string;
  label: string;
  hint: string;
  also: Settings;
}

export function Typed({ name, label, hint, also }: TypedProps) {
  return (
    <label class={`select typed ${name}`}>
      <span>{label}</span>
      <input
        type="text"
        aria-label={label}
        placeholder={hint}
        spellcheck={false}
        value={setting(name)}
        onInput={(event) => change({ [name]: event.currentTarget.value, ...also })}
      />
    </label>
  );
}
