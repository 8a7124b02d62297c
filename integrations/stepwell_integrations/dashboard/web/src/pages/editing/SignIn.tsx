// Lets a viewer of a team's server become an editor.

import { useState } from "preact/hooks";
import { keepToken } from "../../data/access";
import { access } from "../../data/editing";
import { checkAccess } from "../../data/live";
import { Button } from "../../parts/controls";
import { Dialog, TextField, useDialog } from "../../parts/Dialog";

/** Stands where the controls for editing would. An export has nothing there. */
export function SignIn() {
  const [dialog, open] = useDialog();
  if (!access.value) return null;
  if (window.top !== window) {
    return (
      <a class="button" href={location.href} target="_blank" rel="noreferrer">
        Edit in a new tab
      </a>
    );
  }
  return (
    <>
      <Button
        label="Sign in to edit"
        icon="pencil"
        onClick={() => open((close) => <TokenDialog onClose={close} />)}
      />
      {dialog}
    </>
  );
}

function TokenDialog({ onClose }: { onClose(): void }) {
  const [token, setToken] = useState("");
  async function signIn(): Promise<void> {
    keepToken(encodeURIComponent(token.trim())); // a header takes only ASCII
    await checkAccess();
    if (access.peek()?.mayEdit) return;
    keepToken(null);
    throw new Error("That is not this server's write token. Ask its owner for it.");
  }
  return (
    <Dialog title="Sign in to edit" action="Sign in" onSubmit={signIn} onClose={onClose}>
      <TextField label="Write token" value={token} onInput={setToken} isSecret />
      <p class="muted">This browser keeps it until you clear the site's data.</p>
    </Dialog>
  );
}
