// Answers from Python that follow a live project without keeping the server busy.

import { effect, untracked } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import type { Fields } from "../data/model";
import { type Loaded, useSettled } from "../parts/hooks";
import { ask, fault, goals, progress, runsById } from "./project";

/** After an answer, the server is left alone for this many times as long as it took. */
const REST = 3;

/** Asks again as the project changes. It never gives the answer to earlier arguments. */
export function useAnswer<Answer>(name: string, args: Fields | null): Loaded<Answer | null> {
  const wanted = JSON.stringify(args);
  const asked = useSettled(wanted, 100);
  const [state, setState] = useState<Loaded<Answer | null> & { asked?: string }>({});
  useEffect(() => {
    if (asked === "null") return;
    let [stopped, busy, stale] = [false, false, false];
    async function refresh(): Promise<void> {
      stale = true;
      if (busy) return;
      for (busy = true; stale && !stopped; ) {
        stale = false;
        const start = performance.now();
        const found = await ask<Answer>(name, JSON.parse(asked)).then(
          (value) => ({ value }),
          (error: Error) => ({ error: error.message }),
        );
        if (!stopped) setState({ asked, ...found });
        await new Promise((done) => setTimeout(done, REST * (performance.now() - start)));
      }
      busy = false;
    }
    const stop = effect(() => {
      [progress.value, runsById.value, goals.value, fault.value];
      untracked(refresh);
    });
    return () => {
      stopped = true;
      stop();
    };
  }, [name, asked]);
  return state.asked === wanted ? state : {};
}
