/** Joins words so that they can be pasted into a POSIX shell. */
export const shellLine = (words: string[]) => words.map(quoted).join(" ");

// zsh expands a word that starts with "=".
const quoted = (word: string) =>
  /^(?!=)[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
