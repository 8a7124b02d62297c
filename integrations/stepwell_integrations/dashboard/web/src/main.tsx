import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/parts.css";
import { render } from "preact";
import { App } from "./shell/App";
import { listenForKeys } from "./shell/keys";
import { followProject } from "./state/project";

followProject();
listenForKeys();
render(<App />, document.body.appendChild(document.createElement("div")));
