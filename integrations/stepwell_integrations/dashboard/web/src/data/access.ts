// The write token of a team's server. Only this origin can read it, so only its pages can edit.

const HANDED_OVER = /(?:^|; )stepwell_editor=([^;]+)/; // by access.py, after a link with the token
const KEY = `stepwell write token ${location.pathname}`;

let held: string | null = null;

export function keepToken(token: string | null): void {
  held = token;
  try {
    if (token) localStorage.setItem(KEY, token);
    else localStorage.removeItem(KEY);
  } catch {} // without storage it lasts until the page is loaded again
}

export function findToken(): void {
  try {
    const [, handed] = HANDED_OVER.exec(document.cookie) ?? [];
    if (handed) {
      // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store needs HTTPS
      document.cookie = "stepwell_editor=; Max-Age=0; Path=/";
      keepToken(handed);
    } else held = localStorage.getItem(KEY) ?? held;
  } catch {}
}

export const tokenHeader = (): Record<string, string> =>
  held ? { "X-Trackio-Write-Token": held } : {};
