/** Storage is refused in some frames and for some files. */
export function storage(): Storage | null {
  try {
    return localStorage;
  } catch {
    return null;
  }
}
