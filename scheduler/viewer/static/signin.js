// The page for a tab that is not signed in: what happened, and what to do.

import { connection } from "./api.js";
import { h } from "./dom.js";
import { offer } from "./session.js";

const command = () => h("code", "deskfarm view");

function explanation(reason) {
  if (reason === "signedOut") return ["You have signed out", "This browser holds no token now."];
  if (reason === "oldLink") return ["That link no longer works", lapse()];
  if (reason !== "lapsed") return ["Sign in"];
  return [connection.isLocal ? "The viewer was started again" : "You were signed out", lapse()];
}

const lapse = () =>
  connection.isLocal
    ? "A link lasts only as long as the command that printed it."
    : "The farm no longer accepts its token.";

function advice() {
  const source = connection.isLocal
    ? ["Open the newest link in your terminal, or paste it here. ", command(), " prints it again."]
    : ["Paste your token, or the link that ", command(), " prints."];
  return [source, " You then go on from the same page."];
}

function refusal(elsewhere) {
  if (!elsewhere) return "The scheduler refused that token.";
  const href = new URL(elsewhere);
  const fields = new URLSearchParams(href.hash.slice(1));
  fields.set("to", location.hash.slice(1) || "/");
  href.hash = fields;
  return ["That link is for another address: ", h("a", { href }, `go on at ${href.host}`), "."];
}

export function signInPage({ reason, elsewhere }, retry) {
  const input = h("input", {
    type: "password",
    required: true,
    placeholder: "Link or token",
    "aria-label": "Token or link",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    offer(input.value.trim());
    retry();
  };
  const [title, cause] = explanation(reason);
  const node = h(
    "form.empty.signin",
    { onsubmit },
    h("h1", title),
    cause && h("p", cause),
    h("p", advice()),
    h("div", input, h("button.primary", "Sign in")),
    reason === "refused" && h("p.wrong", { role: "alert" }, refusal(elsewhere)),
  );
  return { node, shown: () => input.focus() };
}
